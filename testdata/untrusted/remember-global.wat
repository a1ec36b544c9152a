;; Leaves a mark in a global, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (global $mark (mut f64) (f64.const 0))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (f64.ne (global.get $mark) (f64.const 0)) (then (return (i32.const 3))))
    (global.set $mark (f64.const 1))
    (i32.const 1)))
