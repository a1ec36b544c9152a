;; Gets the URL that is the message's correlation id, and traps unless the answer is 200.
(module
  (import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "http" (func $http (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\04\00\00\00:url")
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.store (i32.const 8) (call $read (i32.const 2) (i32.const 12) (i32.const 255)))
    (if (i32.ne (i32.const 200)
          (call $http (i32.const 0) (i32.add (i32.const 12) (i32.load (i32.const 8))) (i32.const 0) (i32.const 0)))
      (then unreachable))
    (i32.const 1)))
