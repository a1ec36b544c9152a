;; Leaves a mark in the descriptors, by closing one, and rejects the message if it finds one.
;; expect: ack
(module
  (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (call $close (i32.const 1)) (then (return (i32.const 3))))
    (drop (call $close (i32.const 2)))
    (i32.const 1)))
