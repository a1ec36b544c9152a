//! The handler that the conformance kit drives: see docs/handlers/conformance.md.

const std = @import("std");
const wasmworker = @import("wasmworker");

pub const panic = wasmworker.panic;
pub const std_options = wasmworker.std_options;
comptime {
    wasmworker.register(handle);
}

var count: u32 = 0;

pub fn init() !void {
    count = 100;
}

const Scenario = enum {
    echo,
    metadata,
    retry,
    @"retry-after",
    @"dead-letter",
    drop,
    panic,
    log,
    count,
    random,
    clock,
    env,
    http,
    @"kv-get",
    @"kv-set",
    @"kv-add",
    @"kv-delete",
    publish,
};

fn handle(m: *wasmworker.Message) !void {
    const headers = m.headers();
    const name = headers.get("scenario") orelse "";
    switch (std.meta.stringToEnum(Scenario, name) orelse return m.deadLetter("UnknownScenario", "{s}", .{name})) {
        .echo => m.write(m.payload),
        .metadata => {
            m.print("{s}\n{s}\n{s}\n{s}\n", .{ m.id(), m.correlationId(), m.traceId(), m.queue() });
            m.print("{s}\n{s}\n{s}\n", .{ m.exchange(), m.routingKey(), m.contentType() });
            m.print("{d}\n{d}\n{d}\n", .{ m.attempt(), m.enqueuedAt(), m.deadline() });
            for (headers.items) |header| m.print("{s}={s}\n", .{ header.name, header.value });
        },
        .retry => return m.retry("", "{s}", .{m.payload}),
        .@"retry-after" => return m.retryAfter(1500, "Busy", "{s}", .{m.payload}),
        .@"dead-letter" => return m.deadLetter("Unwanted", "{s}", .{m.payload}),
        .drop => return m.drop("Stale", "{s}", .{m.payload}),
        .panic => @panic(m.payload),
        .log => inline for (.{ std.log.debug, std.log.info, std.log.warn, std.log.err }) |log| log("{s}", .{m.payload}),
        .count => {
            count += 1;
            m.print("{d}\n", .{count});
        },
        .random => m.print("{d}\n", .{std.crypto.random.int(u64)}),
        .clock => m.print("{d}\n", .{std.time.milliTimestamp()}),
        .env => m.print("{s}\n", .{std.process.getEnvVarOwned(m.allocator, m.payload) catch ""}),
        .http => {
            const response = m.fetch(.{
                .method = "PUT",
                .url = headers.get("url") orelse "",
                .headers = &.{.{ .name = "x-question", .value = "why" }},
                .body = m.payload,
            }) catch |err| return m.print("{d}\n{s}\n", .{ @as(i8, switch (err) {
                error.Denied => -1,
                error.Invalid => -2,
                error.TooLarge => -3,
                error.Failed => -4,
            }), m.cause() });
            m.print("{d}\n{s}\n{s}", .{ response.status, response.headers.get("x-answer") orelse "", response.body });
        },
        .@"kv-get" => m.write(try m.kvGet("key") orelse "absent"),
        .@"kv-set" => try m.kvSet("key", m.payload, 0),
        .@"kv-add" => m.print("{}\n", .{try m.kvAdd("key", m.payload, 60_000)}),
        .@"kv-delete" => try m.kvDelete("key"),
        .publish => {
            try m.publish(.{ .queue = "next", .body = m.payload });
            try m.publish(.{
                .exchange = "events",
                .routing_key = "a.b",
                .correlation_id = "thread",
                .content_type = "text/plain",
                .priority = 7,
                .delay_ms = 2500,
                .headers = &.{.{ .name = headers.get("name") orelse "", .value = "blue" }},
                .body = m.payload,
            });
        },
    }
}

fn run(host: *wasmworker.testing.Host, comptime scenario: []const u8) wasmworker.testing.Result {
    host.headers = &.{ .{ .name = "scenario", .value = scenario }, .{ .name = "name", .value = "colour" } };
    return host.run(handle, "text");
}

fn created(request: wasmworker.Message.Request) wasmworker.Message.Response {
    return .{ .status = 201, .body = request.body };
}

test "the fakes stand in for the capabilities" {
    const equal = std.testing.expectEqualStrings;
    var host: wasmworker.testing.Host = .init(std.testing.allocator);
    defer host.deinit();
    try equal("Denied", run(&host, "kv-get").reason);
    host.kv = .empty;
    try equal("true\n", run(&host, "kv-add").output);
    try equal("false\n", run(&host, "kv-add").output);
    try equal("text", run(&host, "kv-get").output);
    try equal("", run(&host, "kv-delete").output);
    try equal("absent", run(&host, "kv-get").output);

    host.http = created;
    try equal("201\n\ntext", run(&host, "http").output);
    try equal("blue", run(&host, "publish").published[1].fields.get("colour").?);
}
