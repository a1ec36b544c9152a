;; Never finishes its initialiser.
;; expect: refused
(module
  (memory (export "memory") 1)
  (func (export "_initialize") (loop $again (br $again)))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 1)))
