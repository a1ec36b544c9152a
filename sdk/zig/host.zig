//! ABI v1: the host's functions in a module, and fakes in a native test.

const std = @import("std");

pub const is_module = @import("builtin").cpu.arch.isWasm();

pub const abi = if (is_module) struct {
    pub extern "wasmworker_v1" fn read(part: Part, into: [*]u8, cap: usize) i32;
    pub extern "wasmworker_v1" fn explain(reason: [*]const u8, reason_len: usize, text: [*]const u8, len: usize) void;
    pub extern "wasmworker_v1" fn write(output: [*]const u8, len: usize) void;
    pub extern "wasmworker_v1" fn retry_after(ms: i64) void;
    pub extern "wasmworker_v1" fn log(level: u32, line: [*]const u8, len: usize) void;
    pub extern "wasmworker_v1" fn http(fields: [*]const u8, fields_len: usize, body: [*]const u8, len: usize) i32;
    pub extern "wasmworker_v1" fn publish(fields: [*]const u8, fields_len: usize, body: [*]const u8, len: usize) i32;
    pub extern "wasmworker_v1" fn kv_get(key: [*]const u8, key_len: usize) i32;
    pub extern "wasmworker_v1" fn kv_set(key: [*]const u8, key_len: usize, value: [*]const u8, len: usize, ttl: i64) i32;
    pub extern "wasmworker_v1" fn kv_add(key: [*]const u8, key_len: usize, value: [*]const u8, len: usize, ttl: i64) i32;
    pub extern "wasmworker_v1" fn kv_delete(key: [*]const u8, key_len: usize) i32;
} else @import("testing.zig").abi;

pub const Verdict = enum(i32) { ack = 1, retry, dead_letter, drop };

pub const Part = enum(u32) {
    payload,
    id,
    correlation_id,
    trace_id,
    queue,
    attempt,
    enqueued_at,
    deadline,
    headers,
    exchange,
    routing_key,
    content_type,
    reply,
    reply_headers,
};

/// An empty slice may point outside the memory, which the host takes for a fault.
pub fn address(bytes: []const u8) [*]const u8 {
    return if (bytes.len == 0) "" else bytes.ptr;
}

pub fn explain(reason: []const u8, text: []const u8) void {
    abi.explain(address(reason), reason.len, address(text), text.len);
}

/// Running out of memory is a crash here, as the host would make it anyway.
pub fn must(result: anytype) @typeInfo(@TypeOf(result)).error_union.payload {
    return result catch @panic("out of memory");
}

pub const Header = struct { name: []const u8, value: []const u8 };

/// Names with values, in order. A name may come more than once.
pub const Headers = struct {
    items: []const Header,

    /// Returns the first value of the header with exactly that name.
    pub fn get(headers: Headers, name: []const u8) ?[]const u8 {
        for (headers.items) |header| if (std.mem.eql(u8, header.name, name)) return header.value;
        return null;
    }
};

/// The result points into `list`.
pub fn decodeFields(allocator: std.mem.Allocator, list: []const u8) Headers {
    var fields: std.ArrayList(Header) = .empty;
    var rest = list;
    while (rest.len > 0) {
        var pair: [2][]const u8 = undefined;
        for (&pair) |*text| {
            text.* = rest[4..][0..std.mem.readInt(u32, rest[0..4], .little)];
            rest = rest[4 + text.len ..];
        }
        must(fields.append(allocator, .{ .name = pair[0], .value = pair[1] }));
    }
    return .{ .items = fields.items };
}

pub fn encodeFields(allocator: std.mem.Allocator, fields: []const Header) []const u8 {
    var list: std.ArrayList(u8) = .empty;
    for (fields) |field| for ([_][]const u8{ field.name, field.value }) |text| {
        std.mem.writeInt(u32, must(list.addManyAsArray(allocator, 4)), @intCast(text.len), .little);
        must(list.appendSlice(allocator, text));
    };
    return list.items;
}
