;; Declares four tables that are too large only together.
;; expect: refused
(module
  (memory (export "memory") 1)
  (table 400000 funcref) (table 400000 funcref) (table 400000 funcref) (table 400000 funcref)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 1)))
