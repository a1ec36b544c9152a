//! Prices an order, as guests/orders does.

const std = @import("std");
const wasmworker = @import("wasmworker");

pub const panic = wasmworker.panic;
pub const std_options = wasmworker.std_options;
comptime {
    wasmworker.register(price);
}

const Order = struct {
    id: []const u8,
    customer: struct { tier: []const u8 },
    items: []const struct { sku: []const u8, quantity: i64, unitCents: i64 },
};

fn price(m: *wasmworker.Message) !void {
    const order = try m.json(Order);
    var units: i64 = 0;
    var total: i64 = 0;
    for (order.items) |item| {
        if (item.quantity < 1) return m.deadLetter("BadQuantity", "{s} has a quantity below 1", .{item.sku});
        units += item.quantity;
        total += item.quantity * item.unitCents;
    }
    if (std.mem.eql(u8, order.customer.tier, "gold")) total -= @divTrunc(total, 10);
    m.writeJson(.{ .order = order.id, .units = units, .totalCents = total });
}
