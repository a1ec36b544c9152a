;; Starts with 4 GiB of memory.
;; expect: refused
(module
  (memory (export "memory") 65536)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 1)))
