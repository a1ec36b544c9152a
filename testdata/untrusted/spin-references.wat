;; Takes a reference to a function for ever; wazero would allocate each one.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func $f)
  (elem declare func $f)
  (func (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (loop $again (drop (ref.func $f)) (br $again))
    (i32.const 1)))
