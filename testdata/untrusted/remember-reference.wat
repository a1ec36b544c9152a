;; Leaves a mark in a global that holds a function, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (global $mark (mut funcref) (ref.null func))
  (elem declare func 0)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (i32.eqz (ref.is_null (global.get $mark))) (then (return (i32.const 3))))
    (global.set $mark (ref.func 0))
    (i32.const 1)))
