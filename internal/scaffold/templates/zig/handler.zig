const std = @import("std");
const wasmworker = @import("wasmworker");

pub const panic = wasmworker.panic;
pub const std_options = wasmworker.std_options;
comptime {
    wasmworker.register(greet);
}

/// Handles one message. `try` on any ordinary error retries it.
fn greet(m: *wasmworker.Message) !void {
    const request = try m.json(struct { name: []const u8 });
    if (request.name.len == 0) return m.deadLetter("NoName", "there is nobody to greet", .{});
    std.log.info("greeting {s}, attempt {d}", .{ request.name, m.attempt() });
    m.writeJson(try std.fmt.allocPrint(m.allocator, "Hello, {s}!", .{request.name}));
}

test "greets" {
    var host: wasmworker.testing.Host = .init(std.testing.allocator);
    defer host.deinit();
    try std.testing.expectEqualStrings("\"Hello, world!\"", host.run(greet, "{\"name\":\"world\"}").output);
}

test "refuses an empty name" {
    var host: wasmworker.testing.Host = .init(std.testing.allocator);
    defer host.deinit();
    const result = host.run(greet, "{\"name\":\"\"}");
    try std.testing.expectEqual(.dead_letter, result.verdict);
    try std.testing.expectEqualStrings("NoName", result.reason);
}
