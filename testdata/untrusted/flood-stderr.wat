;; Writes a gigabyte of line feeds to stderr in each call, as 1,024 buffers.
;; expect: crash Timeout
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 17)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (local $at i32)
    (memory.fill (i32.const 65536) (i32.const 10) (i32.const 1048576))
    (loop $next
      (i64.store (local.get $at) (i64.const 0x00100000_00010000))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 8192))))
    (loop $again (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1024) (i32.const 9000))) (br $again))
    (i32.const 1)))
