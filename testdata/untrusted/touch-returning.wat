;; Does its work on the way back from deep recursion, where there is no loop and no call.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func $down (param $at i32)
    (if (local.get $at) (then (call $down (i32.sub (local.get $at) (i32.const 8192)))))
    (i32.store offset=4094 (local.get $at) (i32.const -1)))
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $grow (br_if $grow (i32.ge_s (memory.grow (i32.const 64)) (i32.const 0))))
    (loop $again
      (call $down (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 8192)))
      (br $again))
    (i32.const 1)))
