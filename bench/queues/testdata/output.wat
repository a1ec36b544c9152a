;; Writes its payload as its output.
(module
  (import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "write" (func $write (param i32 i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (drop (memory.grow (i32.shr_u (local.get $len) (i32.const 16))))
    (call $write (i32.const 0) (call $read (i32.const 0) (i32.const 0) (local.get $len)))
    (i32.const 1)))
