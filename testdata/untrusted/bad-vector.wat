;; Hands WASI a list of buffers, one of which lies outside its memory.
;; expect: crash Trap
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i64.store (i32.const 0) (i64.const 0x00000002_0000ffff))
    (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 8)))
    (i32.const 1)))
