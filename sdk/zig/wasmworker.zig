//! The Zig SDK: it makes a function a wasmworker handler.
//!
//!     const wasmworker = @import("wasmworker");
//!
//!     pub const panic = wasmworker.panic;
//!     pub const std_options = wasmworker.std_options;
//!     comptime {
//!         wasmworker.register(handle);
//!     }
//!
//!     fn handle(m: *wasmworker.Message) !void {
//!         const order = try m.json(struct { id: []const u8, total: i64 });
//!         if (order.total < 0) return m.deadLetter("BadOrder", "the total is {d}", .{order.total});
//!         m.write(order.id);
//!     }
//!
//! Returning acknowledges the message. An error retries it, with the error's name as the reason, unless
//! it came from `Message.deadLetter` or `Message.drop`. If the root file has a `pub fn init() !void`, that
//! runs once, and every message starts from the state that it left.

const std = @import("std");
const host = @import("host.zig");

pub const Message = @import("Message.zig");
pub const Header = host.Header;
pub const Headers = host.Headers;
pub const Verdict = host.Verdict;
pub const testing = @import("testing.zig");

/// Makes a `fn (*Message) !void` the module's handler. Call it once, in a `comptime` block.
pub fn register(comptime handler: anytype) void {
    if (!host.is_module) return;
    const exports = struct {
        // With this much to start from, a usual message does not grow the memory.
        var memory: std.heap.StackFallbackAllocator(128 << 10) = undefined;

        fn handle(size: usize) callconv(.c) i32 {
            memory.fallback_allocator = std.heap.page_allocator;
            if (std.debug.runtime_safety) memory.get_called = false;
            var arena: std.heap.ArenaAllocator = .init(memory.get());
            defer arena.deinit();
            return @intFromEnum(Message.handle(handler, arena.allocator(), size));
        }

        fn initialize() callconv(.c) void {
            const root = @import("root");
            if (@hasDecl(root, "init")) root.init() catch |err| std.debug.panic("init failed: {t}", .{err});
        }
    };
    @export(&exports.handle, .{ .name = "wasmworker_handle_v1" });
    @export(&exports.initialize, .{ .name = "_initialize" });
}

/// As the root file's `panic`, it gives a crash its message.
pub const panic = std.debug.FullPanic(struct {
    fn crash(message: []const u8, _: ?usize) noreturn {
        host.explain("", message);
        @trap();
    }
}.crash);

/// As the root file's `std_options`, it sends `std.log` to the worker's log.
pub const std_options: std.Options = .{ .log_level = .debug, .logFn = log };

fn log(comptime level: std.log.Level, comptime scope: @Type(.enum_literal), comptime format: []const u8, args: anytype) void {
    const prefix = if (scope == .default) "" else @tagName(scope) ++ ": ";
    var memory = std.heap.stackFallback(1024, std.heap.page_allocator);
    const allocator = memory.get();
    const line = std.fmt.allocPrint(allocator, prefix ++ format, args) catch @panic("out of memory");
    defer allocator.free(line);
    host.abi.log(switch (level) {
        .debug => 0,
        .info => 1,
        .warn => 2,
        .err => 3,
    }, host.address(line), line.len);
}
