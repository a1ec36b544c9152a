;; Each turn of the loop is one call and 15 MiB of random bytes.
;; expect: crash Timeout
(module
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (memory (export "memory") 240)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again (drop (call $random (i32.const 0) (i32.const 15728640))) (br $again))
    (i32.const 1)))
