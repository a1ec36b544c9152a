;; Loops through a jump table, in the shape of Go's code.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (local $next i32)
    (loop $again
      (block $second
        (block $first (br_table $first $second $again (local.get $next)))
        (local.set $next (i32.const 1))
        (br $again))
      (local.set $next (i32.const 2))
      (br $again))
    (i32.const 1)))
