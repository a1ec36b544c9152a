;; Leaves a mark in a table, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (table 1 funcref)
  (elem declare func 0)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (i32.eqz (ref.is_null (table.get 0 (i32.const 0)))) (then (return (i32.const 3))))
    (table.set 0 (i32.const 0) (ref.func 0))
    (i32.const 1)))
