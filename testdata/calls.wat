;; Makes the call of the ABI that its payload describes, so that a test can make any.
;;
;; The payload is seven 32-bit numbers and then data, and lies at address 0. The numbers are the verdict
;; (0 traps), how often to call, which function, and four arguments; an i64 argument is the data's first
;; 8 bytes. The output is the last result as 32 bits, the length of part 13, part 13 and part 12.
(module
  (import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "write" (func $write (param i32 i32)))
  (import "wasmworker_v1" "explain" (func $explain (param i32 i32 i32 i32)))
  (import "wasmworker_v1" "retry_after" (func $retry_after (param i64)))
  (import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
  (import "wasmworker_v1" "http" (func $http (param i32 i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "publish" (func $publish (param i32 i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "kv_get" (func $kv_get (param i32 i32) (result i32)))
  (import "wasmworker_v1" "kv_set" (func $kv_set (param i32 i32 i32 i32 i64) (result i32)))
  (import "wasmworker_v1" "kv_add" (func $kv_add (param i32 i32 i32 i32 i64) (result i32)))
  (import "wasmworker_v1" "kv_delete" (func $kv_delete (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 600)

  (func $call (param $a i32) (param $b i32) (param $c i32) (param $d i32) (param $long i64) (result i32)
    block block block block block block block block block block
      (br_table 0 1 2 3 4 5 6 7 8 9 (i32.load (i32.const 8)))
    end (call $explain (local.get $a) (local.get $b) (local.get $c) (local.get $d)) (return (i32.const 0))
    end (call $retry_after (local.get $long)) (return (i32.const 0))
    end (call $log (i32.wrap_i64 (local.get $long)) (local.get $a) (local.get $b)) (return (i32.const 0))
    end (return (call $http (local.get $a) (local.get $b) (local.get $c) (local.get $d)))
    end (return (call $publish (local.get $a) (local.get $b) (local.get $c) (local.get $d)))
    end (return (call $kv_get (local.get $a) (local.get $b)))
    end (return (call $kv_set (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $long)))
    end (return (call $kv_add (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $long)))
    end (return (call $kv_delete (local.get $a) (local.get $b)))
    ;; The four arguments are a list of two buffers.
    end (call $fd_write (i32.wrap_i64 (local.get $long)) (i32.const 12) (i32.const 2) (i32.const 28)))

  (func $handle (export "wasmworker_handle_v1") (param $len i32) (result i32)
    (local $verdict i32) (local $times i32) (local $result i32) (local $long i64) (local $headers i32)
    (drop (call $read (i32.const 0) (i32.const 0) (local.get $len)))
    (local.set $verdict (i32.load (i32.const 0)))
    (local.set $times (i32.load (i32.const 4)))
    (local.set $long (i64.load (i32.const 28)))
    (loop $again
      (local.set $result (call $call (i32.load (i32.const 12)) (i32.load (i32.const 16))
        (i32.load (i32.const 20)) (i32.load (i32.const 24)) (local.get $long)))
      (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))
    (if (i32.eqz (local.get $verdict)) (then unreachable))

    (local.set $headers (call $read (i32.const 13) (i32.const 8) (i32.const 65536)))
    (i32.store (i32.const 0) (local.get $result))
    (i32.store (i32.const 4) (local.get $headers))
    (call $write (i32.const 0) (i32.add (i32.const 8) (local.get $headers)))
    (call $write (i32.const 0) (call $read (i32.const 12) (i32.const 0) (i32.const 16777216)))
    (local.get $verdict)))
