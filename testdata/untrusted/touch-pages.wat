;; Faults in two pages with each store, as far as the memory may grow, and then spins.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (local $at i32)
    (loop $grow (br_if $grow (i32.ge_s (memory.grow (i32.const 64)) (i32.const 0))))
    (loop $again
      (i32.store offset=4094 (local.get $at) (i32.const -1))
      (local.set $at (i32.rem_u (i32.add (local.get $at) (i32.const 8192)) (i32.shl (memory.size) (i32.const 16))))
      (br $again))
    (i32.const 1)))
