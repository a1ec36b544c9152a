//! Runs a handler in an ordinary `zig test`, with fakes for the capabilities. Unlike the host it does not
//! reset globals between messages.

const std = @import("std");
const host = @import("host.zig");
const Message = @import("Message.zig");
const must = host.must;

/// Stands in for a worker and a message's metadata. Publishing is always allowed.
pub const Host = struct {
    /// Holds the results, and the store.
    arena: std.heap.ArenaAllocator,
    id: []const u8 = "",
    correlation_id: []const u8 = "",
    trace_id: []const u8 = "",
    queue: []const u8 = "",
    exchange: []const u8 = "",
    routing_key: []const u8 = "",
    content_type: []const u8 = "",
    attempt: i64 = 1,
    enqueued_at: i64 = 0,
    headers: []const host.Header = &.{},
    /// `.empty` grants a store, in which nothing expires.
    kv: ?std.StringHashMapUnmanaged([]const u8) = null,
    /// Answers requests. Without it, they are denied.
    http: ?*const fn (Message.Request) Message.Response = null,

    pub fn init(allocator: std.mem.Allocator) Host {
        return .{ .arena = .init(allocator) };
    }

    pub fn deinit(h: *Host) void {
        h.arena.deinit();
    }

    /// Handles a payload.
    pub fn run(h: *Host, comptime handler: anytype, payload: []const u8) Result {
        current = .{ .host = h, .allocator = h.arena.allocator(), .payload = payload };
        const verdict = Message.handle(handler, current.allocator, payload.len);
        var result = current.result;
        result.verdict = verdict;
        if (verdict == .ack) result.output, result.published = .{ current.output.items, current.published.items };
        return result;
    }
};

/// Its fields are its headers, and arguments such as ":queue".
pub const Published = struct { fields: host.Headers, body: []const u8 };

/// As in a worker, only an ack has output or publishes.
pub const Result = struct {
    verdict: host.Verdict = .ack,
    reason: []const u8 = "",
    description: []const u8 = "",
    retry_after_ms: i64 = 0,
    output: []const u8 = "",
    published: []const Published = &.{},
};

threadlocal var current: struct {
    host: *Host,
    allocator: std.mem.Allocator,
    payload: []const u8,
    reply: Message.Response = .{},
    result: Result = .{},
    output: std.ArrayList(u8) = .empty,
    published: std.ArrayList(Published) = .empty,
} = undefined;

fn keep(bytes: []const u8) []const u8 {
    return must(current.allocator.dupe(u8, bytes));
}

fn deny(cause: []const u8) i32 {
    current.reply.body = cause;
    return -1;
}

const kv_denied = "key-value is denied: set Host.kv, and allow.kv in the config";

/// The host's side of the ABI.
pub const abi = struct {
    pub fn read(part: host.Part, into: [*]u8, cap: usize) i32 {
        const data = switch (part) {
            .payload => current.payload,
            inline .attempt, .enqueued_at => |number| std.mem.asBytes(&@field(current.host, @tagName(number))),
            .deadline => keep(&std.mem.toBytes(std.time.milliTimestamp() + 30_000)),
            .headers => host.encodeFields(current.allocator, current.host.headers),
            .reply => current.reply.body,
            .reply_headers => host.encodeFields(current.allocator, current.reply.headers.items),
            inline else => |text| @field(current.host, @tagName(text)),
        };
        @memcpy(into, data[0..@min(cap, data.len)]);
        return @intCast(data.len);
    }

    pub fn explain(reason: [*]const u8, reason_len: usize, text: [*]const u8, len: usize) void {
        current.result.reason = keep(reason[0..reason_len]);
        current.result.description = keep(text[0..len]);
    }

    pub fn write(output: [*]const u8, len: usize) void {
        must(current.output.appendSlice(current.allocator, output[0..len]));
    }

    pub fn retry_after(ms: i64) void {
        current.result.retry_after_ms = ms;
    }

    pub fn log(_: u32, line: [*]const u8, len: usize) void {
        std.debug.print("{s}\n", .{line[0..len]});
    }

    pub fn http(fields: [*]const u8, fields_len: usize, body: [*]const u8, len: usize) i32 {
        const answer = current.host.http orelse return deny("HTTP is denied: set Host.http, and allow.http in the config");
        const all = host.decodeFields(current.allocator, fields[0..fields_len]);
        current.reply = answer(.{
            .method = all.get(":method") orelse "GET",
            .url = all.get(":url") orelse "",
            .headers = all.items,
            .body = body[0..len],
        });
        return current.reply.status;
    }

    pub fn publish(fields: [*]const u8, fields_len: usize, body: [*]const u8, len: usize) i32 {
        const all = host.decodeFields(current.allocator, fields[0..fields_len]);
        must(current.published.append(current.allocator, .{ .fields = all, .body = keep(body[0..len]) }));
        return 0;
    }

    pub fn kv_get(key: [*]const u8, key_len: usize) i32 {
        const kv = current.host.kv orelse return deny(kv_denied);
        current.reply.body = kv.get(key[0..key_len]) orelse return 0;
        return 1;
    }

    pub fn kv_set(key: [*]const u8, key_len: usize, value: [*]const u8, len: usize, _: i64) i32 {
        const kv = if (current.host.kv) |*kv| kv else return deny(kv_denied);
        must(kv.put(current.allocator, keep(key[0..key_len]), keep(value[0..len])));
        return 0;
    }

    pub fn kv_add(key: [*]const u8, key_len: usize, value: [*]const u8, len: usize, ttl: i64) i32 {
        const found = kv_get(key, key_len);
        return if (found == 0) kv_set(key, key_len, value, len, ttl) + 1 else @min(found, 0);
    }

    pub fn kv_delete(key: [*]const u8, key_len: usize) i32 {
        const kv = if (current.host.kv) |*kv| kv else return deny(kv_denied);
        _ = kv.remove(key[0..key_len]);
        return 0;
    }
};
