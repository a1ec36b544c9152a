;; Never finishes reseeding.
;; expect: refused
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_reseed_v1") (result i32) (loop $again (br $again)) (i32.const 1))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (i32.const 1)))
