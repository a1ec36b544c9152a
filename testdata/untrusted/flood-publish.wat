;; Publishes to the queue q without end, whatever the answer.
;; expect: crash Timeout
(module
  (import "wasmworker_v1" "publish" (func $publish (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\06\00\00\00:queue\01\00\00\00q")
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again (drop (call $publish (i32.const 0) (i32.const 15) (i32.const 0) (i32.const 65536))) (br $again))
    (i32.const 1)))
