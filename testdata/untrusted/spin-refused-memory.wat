;; Asks for memory for ever, whatever the answer.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again (drop (memory.grow (i32.const 65535))) (br $again))
    (i32.const 1)))
