;; Retries the first attempt, and acknowledges any other.
(module
  (import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (drop (call $read (i32.const 5) (i32.const 0) (i32.const 8)))
    (select (i32.const 2) (i32.const 1) (i64.eq (i64.load (i32.const 0)) (i64.const 1)))))
