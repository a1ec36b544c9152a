;; Computes for a few milliseconds: a million steps of a random generator.
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $x i32) (result i32)
    (local $steps i32)
    (loop $again
      (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 13))))
      (local.set $x (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 17))))
      (local.set $x (i32.xor (local.get $x) (i32.shl (local.get $x) (i32.const 5))))
      (br_if $again (i32.lt_u (local.tee $steps (i32.add (local.get $steps) (i32.const 1))) (i32.const 1000000))))
    (i32.store (i32.const 0) (local.get $x))
    (i32.const 1)))
