;; Each turn of the loop is few instructions and a million table entries.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (table $slots 1000000 funcref)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again
      (table.fill $slots (i32.const 0) (ref.null func) (i32.const 1000000))
      (table.copy (i32.const 1) (i32.const 0) (i32.const 999999))
      (br $again))
    (i32.const 1)))
