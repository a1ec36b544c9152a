;; Makes a dead letter of every message.
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 3)))
