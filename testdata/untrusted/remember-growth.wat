;; Leaves a mark in the memory's size and in the new pages, and rejects the message if it finds one.
;; expect: ack
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (i32.or (i32.ne (memory.grow (i32.const 9)) (i32.const 1)) (i32.load (i32.const 600000))) (then (return (i32.const 3))))
    (i32.store (i32.const 600000) (i32.const 1))
    (i32.const 1)))
