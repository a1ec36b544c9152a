;; Divides by zero.
;; expect: crash Trap
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.div_u (local.get $len) (i32.const 0))))
