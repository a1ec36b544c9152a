;; Leaves a mark in the upper half of a vector global, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (global $mark (mut v128) (v128.const i64x2 0 0))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (v128.any_true (global.get $mark)) (then (return (i32.const 3))))
    (global.set $mark (v128.const i64x2 0 1))
    (i32.const 1)))
