//! Prices an order, as guests/orders does.

use wasmworker::json::Quoted;
use wasmworker::{Failure, Message, Result};

wasmworker::handler!(price);

fn price(message: &Message) -> Result {
    let order = message.json()?;
    let (mut units, mut total) = (0, 0);
    for item in order.array("items")? {
        let quantity = item.int("quantity")?;
        if quantity < 1 {
            return Err(Failure::dead_letter("BadQuantity", format!("{} has a quantity below 1", item.str("sku")?)));
        }
        units += quantity;
        total += quantity * item.int("unitCents")?;
    }
    if order.object("customer")?.str("tier")? == "gold" {
        total -= total / 10;
    }
    let id = Quoted(order.str("id")?);
    message.write(format!(r#"{{"order":{id},"units":{units},"totalCents":{total}}}"#));
    Ok(())
}
