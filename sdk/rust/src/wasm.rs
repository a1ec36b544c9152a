//! The module's edge. Every call passes buffers that are live for its length, with their true sizes,
//! and the host keeps none: that is why each `unsafe` here is sound.

use crate::message::Part;
use crate::{failure, Level, Message, Result};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

mod abi {
    #[link(wasm_import_module = "wasmworker_v1")]
    extern "C" {
        pub fn read(part: u32, into: *mut u8, cap: usize) -> i32;
        pub fn explain(reason: *const u8, reason_len: usize, text: *const u8, text_len: usize);
        pub fn write(output: *const u8, len: usize);
        pub fn retry_after(ms: i64);
        pub fn log(level: u32, line: *const u8, len: usize);
        pub fn http(fields: *const u8, fields_len: usize, body: *const u8, body_len: usize) -> i32;
        pub fn publish(fields: *const u8, fields_len: usize, body: *const u8, body_len: usize) -> i32;
        pub fn kv_get(key: *const u8, key_len: usize) -> i32;
        pub fn kv_set(key: *const u8, key_len: usize, value: *const u8, value_len: usize, ttl: i64) -> i32;
        pub fn kv_add(key: *const u8, key_len: usize, value: *const u8, value_len: usize, ttl: i64) -> i32;
        pub fn kv_delete(key: *const u8, key_len: usize) -> i32;
    }

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        pub fn clock_time_get(clock: u32, precision: u64, nanoseconds: *mut u64) -> i32;
        pub fn random_get(into: *mut u8, len: usize) -> i32;
        pub fn environ_sizes_get(count: *mut usize, size: *mut usize) -> i32;
        pub fn environ_get(starts: *mut *mut u8, text: *mut u8) -> i32;
    }
}

/// The body of the export `_initialize`.
pub fn export_initialize(init: fn()) {
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let site = panic.location().map_or(String::new(), |site| format!(" (at {site})"));
        explain("", &format!("panic: {}{site}", text.unwrap_or("no message")));
    }));
    init();
    // The allocator starts with nothing, and a memory that grows in every message is slow to reset.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(120 << 10)));
}

/// The body of the export `wasmworker_handle_v1`.
pub fn export_handle(handler: fn(&Message) -> Result, size: usize) -> i32 {
    failure::settle(handler(&Message { payload: read_sized(0, size) })) as i32
}

fn read_sized(part: u32, size: usize) -> Vec<u8> {
    let mut data = Vec::with_capacity(size);
    unsafe {
        let length = abi::read(part, data.as_mut_ptr(), size);
        data.set_len(size.min(length.max(0) as usize));
    }
    data
}

pub fn read(part: Part) -> Vec<u8> {
    let size = unsafe { abi::read(part as u32, std::ptr::null_mut(), 0) };
    read_sized(part as u32, size.max(0) as usize)
}

pub fn explain(reason: &str, text: &str) {
    unsafe { abi::explain(reason.as_ptr(), reason.len(), text.as_ptr(), text.len()) }
}

pub fn write(output: &[u8]) {
    unsafe { abi::write(output.as_ptr(), output.len()) }
}

pub fn retry_after(ms: i64) {
    unsafe { abi::retry_after(ms) }
}

pub fn log(level: Level, line: &str) {
    unsafe { abi::log(level as u32, line.as_ptr(), line.len()) }
}

pub fn http(fields: &[u8], body: &[u8]) -> i32 {
    unsafe { abi::http(fields.as_ptr(), fields.len(), body.as_ptr(), body.len()) }
}

pub fn publish(fields: &[u8], body: &[u8]) -> i32 {
    unsafe { abi::publish(fields.as_ptr(), fields.len(), body.as_ptr(), body.len()) }
}

pub fn kv_get(key: &str) -> i32 {
    unsafe { abi::kv_get(key.as_ptr(), key.len()) }
}

pub fn kv_set(key: &str, value: &[u8], ttl_ms: i64) -> i32 {
    unsafe { abi::kv_set(key.as_ptr(), key.len(), value.as_ptr(), value.len(), ttl_ms) }
}

pub fn kv_add(key: &str, value: &[u8], ttl_ms: i64) -> i32 {
    unsafe { abi::kv_add(key.as_ptr(), key.len(), value.as_ptr(), value.len(), ttl_ms) }
}

pub fn kv_delete(key: &str) -> i32 {
    unsafe { abi::kv_delete(key.as_ptr(), key.len()) }
}

pub fn now() -> SystemTime {
    let mut nanoseconds = 0;
    assert_eq!(unsafe { abi::clock_time_get(0, 1, &mut nanoseconds) }, 0, "the host has no clock");
    UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

pub fn fill_random(buffer: &mut [u8]) {
    assert_eq!(unsafe { abi::random_get(buffer.as_mut_ptr(), buffer.len()) }, 0, "the host has no entropy");
}

pub fn env(name: &str) -> Option<String> {
    let (mut count, mut size) = (0, 0);
    unsafe { abi::environ_sizes_get(&mut count, &mut size) };
    let (mut starts, mut text) = (vec![std::ptr::null_mut(); count], vec![0; size]);
    unsafe { abi::environ_get(starts.as_mut_ptr(), text.as_mut_ptr()) };
    let text = String::from_utf8_lossy(&text);
    text.split('\0').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
}
