;; A reactor that exits in place of returning, even if with status 0.
;; expect: crash Exit
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (call $exit (i32.const 0))
    (i32.const 1)))
