;; Leaves a mark in the size of a table, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (table 0 funcref)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (table.size 0) (then (return (i32.const 3))))
    (drop (table.grow 0 (ref.null func) (i32.const 1)))
    (i32.const 1)))
