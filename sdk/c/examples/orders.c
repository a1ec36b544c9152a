/* Prices an order, as guests/orders does. */
#include "wasmworker.h"

static ww_verdict price(ww_bytes payload) {
    const ww_json *order = ww_json_parse(payload), *items = ww_json_get(order, "items");
    ww_bytes id, tier, sku;
    if (!items || items->kind != WW_ARRAY || !ww_json_string(ww_json_get(order, "id"), &id) ||
        !ww_json_string(ww_json_get(ww_json_get(order, "customer"), "tier"), &tier))
        return ww_dead_letter("InvalidPayload", "an order needs an id, items and a customer with a tier");

    long long units = 0, total = 0;
    for (const ww_json *item = items->first; item; item = item->next) {
        int64_t quantity, cents;
        if (!ww_json_string(ww_json_get(item, "sku"), &sku) || !ww_json_int(ww_json_get(item, "quantity"), &quantity) ||
            !ww_json_int(ww_json_get(item, "unitCents"), &cents))
            return ww_dead_letter("InvalidPayload", "an item needs a sku, a quantity and unitCents");
        if (quantity < 1) return ww_dead_letter("BadQuantity", "%s has a quantity below 1", sku.data);
        units += quantity;
        total += quantity * cents;
    }
    if (strcmp(tier.data, "gold") == 0) total -= total / 10;
    ww_printf("{\"order\":%s,\"units\":%lld,\"totalCents\":%lld}", ww_json_quote(id), units, total);
    return WW_ACK;
}

WW_HANDLER(price)
