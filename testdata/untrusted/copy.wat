;; Moves 15 MiB by one byte, backwards through the overlap, for ever.
;; expect: crash Timeout
(module
  (memory (export "memory") 241)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again
      (memory.copy (i32.const 1) (i32.const 0) (i32.const 15728640))
      (br $again))
    (i32.const 1)))
