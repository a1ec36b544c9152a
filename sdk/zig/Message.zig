//! The message being handled. Text that it lacks is empty. Times are milliseconds since 1970. What its
//! methods return lives until it ends.

const std = @import("std");
const host = @import("host.zig");
const abi = host.abi;
const at = host.address;
const must = host.must;
const Message = @This();

/// The payload, byte for byte.
payload: []const u8,
/// An arena that lives until the message ends.
allocator: std.mem.Allocator,
/// What the last error made here has to say, in case the handler returns that error.
failure: ?Failure = null,

const Failure = struct { err: anyerror, reason: []const u8, description: []const u8, delay_ms: i64 = 0 };

/// Runs a handler on the host's message, and tells the host why it failed.
pub fn handle(comptime handler: anytype, allocator: std.mem.Allocator, size: usize) host.Verdict {
    var m: Message = .{ .payload = "", .allocator = allocator };
    m.payload = m.readSized(.payload, size);
    @as(anyerror!void, handler(&m)) catch |err| {
        var failure: Failure = .{ .err = err, .reason = @errorName(err), .description = @errorName(err) };
        if (m.failure) |last| if (last.err == err) {
            failure = last;
        };
        host.explain(failure.reason, failure.description);
        abi.retry_after(failure.delay_ms);
        return if (err == error.DeadLetter) .dead_letter else if (err == error.Drop) .drop else .retry;
    };
    return .ack;
}

/// Decodes the payload, ignoring unknown members. One that does not fit `T` is a dead letter with the
/// reason InvalidPayload.
pub fn json(m: *Message, comptime T: type) error{DeadLetter}!T {
    const options: std.json.ParseOptions = .{ .ignore_unknown_fields = true, .duplicate_field_behavior = .use_last };
    return std.json.parseFromSliceLeaky(T, m.allocator, m.payload, options) catch |err| switch (err) {
        error.OutOfMemory => @panic("out of memory"),
        else => m.deadLetter("InvalidPayload", "the payload is not a {s}: {t}", .{ @typeName(T), err }),
    };
}

/// Appends to the output, which leaves the host only with an ack.
pub fn write(_: *Message, output: []const u8) void {
    abi.write(at(output), output.len);
}

/// Appends formatted text to the output.
pub fn print(m: *Message, comptime format: []const u8, args: anytype) void {
    m.write(m.text(format, args));
}

/// Appends a value to the output, as JSON.
pub fn writeJson(m: *Message, value: anytype) void {
    m.print("{f}", .{std.json.fmt(value, .{})});
}

/// Return this to retry. A reason is a short name to group failures by, such as UnknownInvoice.
pub fn retry(m: *Message, reason: []const u8, comptime format: []const u8, args: anytype) error{Retry} {
    return m.retryAfter(0, reason, format, args);
}

/// Return this to retry after a delay, up to the worker's retry.max_delay.
pub fn retryAfter(m: *Message, delay_ms: i64, reason: []const u8, comptime format: []const u8, args: anytype) error{Retry} {
    m.failure = .{ .err = error.Retry, .reason = reason, .description = m.text(format, args), .delay_ms = delay_ms };
    return error.Retry;
}

/// Return this to make the message a dead letter at once.
pub fn deadLetter(m: *Message, reason: []const u8, comptime format: []const u8, args: anytype) error{DeadLetter} {
    m.failure = .{ .err = error.DeadLetter, .reason = reason, .description = m.text(format, args) };
    return error.DeadLetter;
}

/// Return this to have the message acknowledged, logged and counted as dropped.
pub fn drop(m: *Message, reason: []const u8, comptime format: []const u8, args: anytype) error{Drop} {
    m.failure = .{ .err = error.Drop, .reason = reason, .description = m.text(format, args) };
    return error.Drop;
}

/// The message's id, which its retries keep.
pub fn id(m: *Message) []const u8 {
    return m.read(.id);
}

pub fn correlationId(m: *Message) []const u8 {
    return m.read(.correlation_id);
}

pub fn traceId(m: *Message) []const u8 {
    return m.read(.trace_id);
}

pub fn queue(m: *Message) []const u8 {
    return m.read(.queue);
}

/// The exchange to which the message was first published.
pub fn exchange(m: *Message) []const u8 {
    return m.read(.exchange);
}

/// The key with which the message was first published.
pub fn routingKey(m: *Message) []const u8 {
    return m.read(.routing_key);
}

pub fn contentType(m: *Message) []const u8 {
    return m.read(.content_type);
}

/// The number of this run, from 1.
pub fn attempt(m: *Message) i64 {
    return m.number(.attempt);
}

/// When the message was sent, or 0 if that is unknown.
pub fn enqueuedAt(m: *Message) i64 {
    return m.number(.enqueued_at);
}

/// The earliest time at which the host may stop the handler.
pub fn deadline(m: *Message) i64 {
    return m.number(.deadline);
}

pub fn headers(m: *Message) host.Headers {
    return host.decodeFields(m.allocator, m.read(.headers));
}

/// How a capability call fails; `cause` says more. After `Failed`, a later try may work.
pub const CallError = error{ Denied, Invalid, TooLarge, Failed };

/// The cause of the last error, in words.
pub fn cause(m: *Message) []const u8 {
    return if (m.failure) |failure| failure.description else "";
}

/// Reads the store that allow.kv grants, which is private to the worker.
pub fn kvGet(m: *Message, key: []const u8) CallError!?[]const u8 {
    return if (try m.check(abi.kv_get(at(key), key.len)) == 1) m.read(.reply) else null;
}

/// Sets a key at once, whatever the verdict turns out to be. A `ttl_ms` of 0 never expires.
pub fn kvSet(m: *Message, key: []const u8, value: []const u8, ttl_ms: i64) CallError!void {
    _ = try m.check(abi.kv_set(at(key), key.len, at(value), value.len, ttl_ms));
}

/// Sets a key only if it is absent, and returns whether it did.
pub fn kvAdd(m: *Message, key: []const u8, value: []const u8, ttl_ms: i64) CallError!bool {
    return try m.check(abi.kv_add(at(key), key.len, at(value), value.len, ttl_ms)) == 1;
}

pub fn kvDelete(m: *Message, key: []const u8) CallError!void {
    _ = try m.check(abi.kv_delete(at(key), key.len));
}

pub const Request = struct {
    method: []const u8 = "GET",
    url: []const u8,
    headers: []const host.Header = &.{},
    body: []const u8 = "",
};

/// Its headers' names are in lower case.
pub const Response = struct { status: u16 = 200, headers: host.Headers = .{ .items = &.{} }, body: []const u8 = "" };

/// Makes a request to an origin in allow.http. Any status code is a response, not an error.
pub fn fetch(m: *Message, request: Request) CallError!Response {
    const list = try m.fields(&.{ .{ ":method", request.method }, .{ ":url", request.url } }, request.headers);
    return .{
        .status = @intCast(try m.check(abi.http(at(list), list.len, at(request.body), request.body.len))),
        .headers = host.decodeFields(m.allocator, m.read(.reply_headers)),
        .body = m.read(.reply),
    };
}

/// A message for a queue, or else for an exchange. Without a correlation id it inherits this message's.
pub const Publication = struct {
    queue: []const u8 = "",
    exchange: []const u8 = "",
    routing_key: []const u8 = "",
    correlation_id: []const u8 = "",
    content_type: []const u8 = "",
    priority: u8 = 0,
    delay_ms: u64 = 0,
    headers: []const host.Header = &.{},
    body: []const u8,
};

/// Queues a message, to be sent only if this one is acknowledged. allow.publish grants it.
pub fn publish(m: *Message, p: Publication) CallError!void {
    const list = try m.fields(&.{
        .{ ":queue", p.queue },
        .{ ":exchange", p.exchange },
        .{ ":routing-key", p.routing_key },
        .{ ":correlation-id", p.correlation_id },
        .{ ":content-type", p.content_type },
        .{ ":priority", m.text("{d}", .{p.priority}) },
        .{ ":delay-ms", m.text("{d}", .{p.delay_ms}) },
    }, p.headers);
    _ = try m.check(abi.publish(at(list), list.len, at(p.body), p.body.len));
}

fn fields(m: *Message, arguments: []const [2][]const u8, given: []const host.Header) CallError![]const u8 {
    // The host would take it for an argument, so a forwarded header could redirect the call.
    for (given) |header| if (std.mem.startsWith(u8, header.name, ":")) {
        return m.failed(error.Invalid, m.text("a header's name cannot start with a colon: {s}", .{header.name}));
    };
    var all: std.ArrayList(host.Header) = .empty;
    for (arguments) |pair| if (pair[1].len > 0) must(all.append(m.allocator, .{ .name = pair[0], .value = pair[1] }));
    must(all.appendSlice(m.allocator, given));
    return host.encodeFields(m.allocator, all.items);
}

fn check(m: *Message, status: i32) CallError!i32 {
    if (status >= 0) return status;
    return m.failed(switch (status) {
        -1 => error.Denied,
        -2 => error.Invalid,
        -3 => error.TooLarge,
        else => error.Failed,
    }, m.read(.reply));
}

fn failed(m: *Message, err: CallError, description: []const u8) CallError {
    m.failure = .{ .err = err, .reason = @errorName(err), .description = description };
    return err;
}

fn text(m: *Message, comptime format: []const u8, args: anytype) []const u8 {
    return must(std.fmt.allocPrint(m.allocator, format, args));
}

fn read(m: *Message, part: host.Part) []const u8 {
    var none: [1]u8 = undefined;
    return m.readSized(part, @max(abi.read(part, &none, 0), 0));
}

fn readSized(m: *Message, part: host.Part, size: usize) []const u8 {
    if (size == 0) return "";
    const data = must(m.allocator.alloc(u8, size));
    _ = abi.read(part, data.ptr, size);
    return data;
}

fn number(_: *Message, part: host.Part) i64 {
    var raw: [8]u8 = @splat(0);
    _ = abi.read(part, &raw, raw.len);
    return std.mem.readInt(i64, &raw, .little);
}
