// Prices an order, as guests/orders does.
import { DeadLetter, type Message } from "wasmworker";

interface Order {
  id: string;
  customer: { tier: string };
  items: { sku: string; quantity: number; unitCents: number }[];
}

export default async function (message: Message) {
  const order = message.json<Order>();
  let units = 0;
  let totalCents = 0;
  for (const item of order.items) {
    if (item.quantity < 1) throw new DeadLetter("BadQuantity", `${item.sku} has a quantity below 1`);
    units += item.quantity;
    totalCents += item.quantity * item.unitCents;
  }
  if (order.customer.tier === "gold") totalCents -= Math.trunc(totalCents / 10);
  return { order: order.id, units, totalCents };
}
