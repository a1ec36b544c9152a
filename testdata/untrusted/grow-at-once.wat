;; Asks for more memory than 32 bits reach, and aborts if refused.
;; expect: crash MemoryLimit
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (if (i32.lt_s (memory.grow (i32.const -1)) (i32.const 0)) (then unreachable))
    (i32.const 1)))
