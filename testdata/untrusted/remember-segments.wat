;; Drops a segment, and traps if it finds it dropped.
;; expect: ack
(module
  (memory (export "memory") 1)
  (data $data "x")
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (memory.init $data (i32.const 0) (i32.const 0) (i32.const 1))
    (data.drop $data)
    (i32.const 1)))
