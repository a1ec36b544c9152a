;; Joins QuickJS to ABI v1. JavaScript gets one native function, `__wasmworker_call(op, a, b, n)`,
;; where a and b are strings or byte arrays and n is a number; src/host.ts names the ops. A "value" is
;; a pointer to a QuickJS value, to be freed by whoever receives it as a result.
(module
  (import "engine" "memory" (memory 1))
  (import "engine" "engine_initialize" (func $engine_initialize))
  (import "engine" "malloc" (func $malloc (param i32) (result i32)))
  (import "engine" "free" (func $free (param i32)))
  (import "engine" "qjs_init" (func $init (result i32)))
  (import "engine" "qjs_set_max_stack_size" (func $set_max_stack_size (param i32)))
  (import "engine" "qjs_set_promise_rejection_handler" (func $track_rejections (param i32)))
  (import "engine" "qjs_run_gc" (func $run_gc))
  (import "engine" "qjs_get_gc_threshold" (func $gc_threshold (result i32)))
  (import "engine" "qjs_set_gc_threshold" (func $set_gc_threshold (param i32)))
  (import "engine" "qjs_eval" (func $eval (param i32 i32 i32 i32) (result i32)))
  (import "engine" "qjs_call" (func $call (param i32 i32 i32 i32) (result i32)))
  (import "engine" "qjs_is_job_pending" (func $is_job_pending (result i32)))
  (import "engine" "qjs_execute_pending_job" (func $execute_job (result i32)))
  (import "engine" "qjs_is_exception" (func $is_exception (param i32) (result i32)))
  (import "engine" "qjs_get_exception" (func $get_exception (result i32)))
  (import "engine" "qjs_get_global" (func $get_global (result i32)))
  (import "engine" "qjs_get_prop_string" (func $get_property (param i32 i32) (result i32)))
  (import "engine" "qjs_set_prop_string" (func $set_property (param i32 i32 i32) (result i32)))
  (import "engine" "qjs_new_host_function" (func $new_function (param i32 i32 i32) (result i32)))
  (import "engine" "qjs_new_number" (func $new_number (param f64) (result i32)))
  (import "engine" "qjs_new_string" (func $new_string (param i32 i32) (result i32)))
  (import "engine" "qjs_new_uint8_array" (func $new_bytes (param i32 i32) (result i32)))
  (import "engine" "qjs_is_string" (func $is_string (param i32) (result i32)))
  (import "engine" "qjs_get_float64" (func $get_number (param i32) (result f64)))
  (import "engine" "qjs_get_string_len" (func $get_string (param i32 i32) (result i32)))
  (import "engine" "qjs_get_bytes" (func $get_bytes (param i32 i32 i32) (result i32)))
  (import "engine" "qjs_free_cstring" (func $free_string (param i32)))
  (import "engine" "qjs_free_value" (func $free_value (param i32)))

  (import "wasmworker_v1" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "explain" (func $explain (param i32 i32 i32 i32)))
  (import "wasmworker_v1" "write" (func $write (param i32 i32)))
  (import "wasmworker_v1" "retry_after" (func $retry_after (param i64)))
  (import "wasmworker_v1" "log" (func $log (param i32 i32 i32)))
  (import "wasmworker_v1" "http" (func $http (param i32 i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "publish" (func $publish (param i32 i32 i32 i32) (result i32)))
  (import "wasmworker_v1" "kv_get" (func $kv_get (param i32 i32) (result i32)))
  (import "wasmworker_v1" "kv_set" (func $kv_set (param i32 i32 i32 i32 i64) (result i32)))
  (import "wasmworker_v1" "kv_add" (func $kv_add (param i32 i32 i32 i32 i64) (result i32)))
  (import "wasmworker_v1" "kv_delete" (func $kv_delete (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))

  ;; build.js fills in the script and its size.
  (data $script "@SCRIPT@\00")
  (global $script_size i32 (i32.const 0x5C217))
  ;; At the offsets 0, 18 and 37.
  (data $names "__wasmworker_call\00__wasmworker_event\00bundle.js\00")

  (global $scratch (mut i32) (i32.const 0)) ;; 128 bytes for arguments and results
  (global $global (mut i32) (i32.const 0))
  (global $event (mut i32) (i32.const 0))
  (global $reseedable (mut i32) (i32.const 0))

  (func $initialize (export "_initialize")
    (local $names i32) (local $script i32) (local $module i32)
    (call $engine_initialize)
    (if (call $init) (then unreachable))
    (call $set_max_stack_size (i32.const 786432)) ;; of the engine's 1 MiB
    (global.set $scratch (call $allocate (i32.const 128)))
    (global.set $global (call $get_global))
    (local.set $names (call $allocate (i32.const 47)))
    (memory.init $names (local.get $names) (i32.const 0) (i32.const 47))
    (drop (call $set_property (global.get $global) (local.get $names)
      (call $new_function (local.get $names) (i32.const 17) (i32.const 4))))

    (local.set $script (call $allocate (i32.add (global.get $script_size) (i32.const 1))))
    (memory.init $script (local.get $script) (i32.const 0) (i32.add (global.get $script_size) (i32.const 1)))
    (local.set $module (call $or_crash (call $eval
      (local.get $script) (global.get $script_size) (i32.add (local.get $names) (i32.const 37)) (i32.const 1))))
    (call $free (local.get $script))
    (global.set $event (call $get_property (global.get $global) (i32.add (local.get $names) (i32.const 18))))
    (global.set $reseedable (call $send (i32.const 0) (local.get $module) (global.get $global)))
    (call $track_rejections (i32.const 1))

    ;; A collection that is nearly due, or a heap that must grow, would be paid for by every message.
    (call $run_gc)
    (call $set_gc_threshold (i32.add (call $gc_threshold) (i32.const 1048576)))
    (call $free (call $allocate (i32.const 131072))))

  (func $handle (export "wasmworker_handle_v1") (param i32) (result i32)
    (call $send (i32.const 1) (global.get $global) (global.get $global)))

  (func $reseed (export "wasmworker_reseed_v1") (result i32) (global.get $reseedable))

  (func $rejection (export "host_promise_rejection") (param $promise i32) (param $reason i32) (param $handled i32)
    (drop (call $send (select (i32.const 3) (i32.const 2) (local.get $handled)) (local.get $promise) (local.get $reason)))
    (call $free_value (local.get $promise))
    (call $free_value (local.get $reason)))

  ;; Calls `__wasmworker_event(kind, a, b)`, in src/runtime.ts.
  (func $send (param $kind i32) (param $a i32) (param $b i32) (result i32)
    (local $result i32)
    (local.set $kind (call $new_number (f64.convert_i32_s (local.get $kind))))
    (i32.store offset=0 (global.get $scratch) (local.get $kind))
    (i32.store offset=4 (global.get $scratch) (local.get $a))
    (i32.store offset=8 (global.get $scratch) (local.get $b))
    (local.set $result (call $or_crash (call $call (global.get $event) (global.get $global) (i32.const 3) (global.get $scratch))))
    (call $free_value (local.get $kind))
    (i32.trunc_sat_f64_s (call $get_number (local.get $result)))
    (call $free_value (local.get $result)))

  (func $host_call (export "host_call") (param i32 i32 i32 i32) (param $argv i32) (result i32)
    (local $a i32) (local $a_len i32) (local $b i32) (local $b_len i32)
    (local.set $a (call $borrow (i32.load offset=4 (local.get $argv))))
    (local.set $a_len (i32.load (global.get $scratch)))
    (local.set $b (call $borrow (i32.load offset=8 (local.get $argv))))
    (local.set $b_len (i32.load (global.get $scratch)))
    (call $dispatch (i32.trunc_sat_f64_s (call $get_number (i32.load (local.get $argv))))
      (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len)
      (i64.trunc_sat_f64_s (call $get_number (i32.load offset=12 (local.get $argv)))))
    (if (call $is_string (i32.load offset=4 (local.get $argv))) (then (call $free_string (local.get $a))))
    (if (call $is_string (i32.load offset=8 (local.get $argv))) (then (call $free_string (local.get $b)))))

  (func $dispatch (param $op i32) (param $a i32) (param $a_len i32) (param $b i32) (param $b_len i32) (param $n i64) (result i32)
    (call $new_number (f64.convert_i32_s (block $status (result i32)
      (block $done (block $crash (block $jobs (block $sleep (block $environ (block $random
      (block $delete (block $add (block $set (block $get (block $publish (block $http
      (block $log (block $delay (block $write (block $explain (block $encode (block $decode (block $read
        (br_table $read $read $decode $encode $explain $write $delay $log $http $publish
          $get $set $add $delete $random $environ $sleep $jobs $crash (local.get $op)))
      (return (call $read_part (i32.wrap_i64 (local.get $n)) (local.get $op))))
      (return (call $new_string (local.get $a) (local.get $a_len))))
      (return (call $new_bytes (local.get $a) (local.get $a_len))))
      (call $explain (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len)) (br $done))
      (call $write (local.get $a) (local.get $a_len)) (br $done))
      (call $retry_after (local.get $n)) (br $done))
      (call $log (i32.wrap_i64 (local.get $n)) (local.get $a) (local.get $a_len)) (br $done))
      (br $status (call $http (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len))))
      (br $status (call $publish (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len))))
      (br $status (call $kv_get (local.get $a) (local.get $a_len))))
      (br $status (call $kv_set (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len) (local.get $n))))
      (br $status (call $kv_add (local.get $a) (local.get $a_len) (local.get $b) (local.get $b_len) (local.get $n))))
      (br $status (call $kv_delete (local.get $a) (local.get $a_len))))
      (br_if $crash (call $random_get (local.get $a) (local.get $a_len))) (br $done))
      (return (call $environ)))
      (call $sleep (local.get $n)) (br $done))
      (call $run_jobs) (br $done))
      unreachable)
      (i32.const 0)))))

  (func $read_part (param $part i32) (param $as_text i32) (result i32)
    (local $size i32) (local $data i32)
    (local.set $size (call $read (local.get $part) (i32.const 0) (i32.const 0)))
    (local.set $data (call $allocate (local.get $size)))
    (drop (call $read (local.get $part) (local.get $data) (local.get $size)))
    (if (result i32) (local.get $as_text)
      (then (call $new_string (local.get $data) (local.get $size)))
      (else (call $new_bytes (local.get $data) (local.get $size))))
    (call $free (local.get $data)))

  ;; Returns NAME=VALUE pairs, each ended by a zero.
  (func $environ (result i32)
    (local $size i32) (local $text i32) (local $starts i32)
    (drop (call $environ_sizes_get (global.get $scratch) (i32.add (global.get $scratch) (i32.const 4))))
    (local.set $starts (call $allocate (i32.mul (i32.load (global.get $scratch)) (i32.const 4))))
    (local.set $text (call $allocate (local.tee $size (i32.load offset=4 (global.get $scratch)))))
    (drop (call $environ_get (local.get $starts) (local.get $text)))
    (call $new_string (local.get $text) (local.get $size))
    (call $free (local.get $starts))
    (call $free (local.get $text)))

  ;; Waits on one subscription, to the monotonic clock.
  (func $sleep (param $microseconds i64)
    (memory.fill (global.get $scratch) (i32.const 0) (i32.const 48))
    (i32.store offset=16 (global.get $scratch) (i32.const 1))
    (i64.store offset=24 (global.get $scratch) (i64.mul (local.get $microseconds) (i64.const 1000)))
    (drop (call $poll_oneoff (global.get $scratch) (i32.add (global.get $scratch) (i32.const 48))
      (i32.const 1) (i32.add (global.get $scratch) (i32.const 80)))))

  (func $run_jobs
    (loop $next
      (if (call $is_job_pending) (then
        (br_if $next (i32.ge_s (call $execute_job) (i32.const 0)))
        (call $crash)))))

  ;; Returns the address of a string's or a byte array's contents, and leaves their size in $scratch.
  (func $borrow (param $value i32) (result i32)
    (local $data i32)
    (i32.store (global.get $scratch) (i32.const 0))
    (if (i32.eqz (call $is_string (local.get $value))) (then
      (return (call $get_bytes (local.get $value) (global.get $scratch) (i32.add (global.get $scratch) (i32.const 4))))))
    (if (i32.eqz (local.tee $data (call $get_string (local.get $value) (global.get $scratch)))) (then unreachable))
    (local.get $data))

  (func $allocate (param $size i32) (result i32)
    (if (i32.eqz (local.tee $size (call $malloc (i32.add (local.get $size) (i32.const 1))))) (then unreachable))
    (local.get $size))

  (func $or_crash (param $value i32) (result i32)
    (if (call $is_exception (local.get $value)) (then (call $crash)))
    (local.get $value))

  ;; Reports an exception that the runtime's JavaScript could not catch.
  (func $crash
    (i32.store (global.get $scratch) (i32.const 0))
    (call $explain (i32.const 0) (i32.const 0)
      (call $get_string (call $get_exception) (global.get $scratch)) (i32.load (global.get $scratch)))
    unreachable)

  ;; The time zone is UTC, the host does the interrupting, and the bundle has no imports left.
  (func $no_interrupt (export "host_interrupt") (result i32) (i32.const 0))
  (func $none (export "host_get_timezone_offset") (export "host_module_normalize") (export "host_module_load")
    (param i32 i32) (result i32) (i32.const 0)))
