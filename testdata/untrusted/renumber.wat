;; Moves a descriptor to a huge number, and rejects the message if that works.
;; expect: ack
(module
  (import "wasi_snapshot_preview1" "fd_renumber" (func $renumber (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (select (i32.const 1) (i32.const 3) (call $renumber (i32.const 2) (i32.const 50000000)))))
