;; Returns a number that is no verdict, though its lowest byte is.
;; expect: crash Trap
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 257)))
