// Prices an order, as guests/orders does.
import { ack, deadLetter, handle, Message, quote, Verdict } from "./wasmworker";

handle((message: Message): Verdict => {
  const order = message.json();
  const items = order.array("items");
  let units: i64 = 0;
  let total: i64 = 0;
  for (let i = 0; i < items.length; i++) {
    const quantity = items[i].int("quantity");
    if (quantity < 1 && order.error === "") {
      return deadLetter("BadQuantity", `${items[i].string("sku")} has a quantity below 1`);
    }
    units += quantity;
    total += quantity * items[i].int("unitCents");
  }
  if (order.object("customer").string("tier") === "gold") total -= total / 10;
  message.write(`{"order":${quote(order.string("id"))},"units":${units},"totalCents":${total}}`);
  return order.error === "" ? ack() : deadLetter("InvalidPayload", order.error);
});
