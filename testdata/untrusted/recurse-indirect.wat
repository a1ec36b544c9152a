;; Recurses without end, through a table.
;; expect: crash StackOverflow
(module
  (memory (export "memory") 1)
  (table funcref (elem $down))
  (func $down (call_indirect (i32.const 0)))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (call $down)
    (i32.const 1)))
