;; Grows two tables by small steps, and aborts when refused.
;; expect: crash MemoryLimit
(module
  (memory (export "memory") 1)
  (table $a 0 funcref)
  (table $b 0 externref)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again
      (drop (table.grow $a (ref.null func) (i32.const 50000)))
      (br_if $again (i32.ge_s (table.grow $b (ref.null extern) (i32.const 50000)) (i32.const 0))))
    ;; Any verdict shows that the limit is not on the sum.
    (if (i32.gt_u (i32.add (table.size $a) (table.size $b)) (i32.const 1048576)) (then (return (i32.const 1))))
    unreachable))
