;; Logs 15 MiB lines without end.
;; expect: crash Timeout
(module
  (import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 240)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again (call $log (i32.const 3) (i32.const 0) (i32.const 15728640)) (br $again))
    (i32.const 1)))
