#include "wasmworker.h"

/* Handles one message. Nothing needs to be freed. */
static ww_verdict greet(ww_bytes payload) {
    ww_bytes name;
    if (!ww_json_string(ww_json_get(ww_json_parse(payload), "name"), &name) || name.size == 0)
        return ww_dead_letter("NoName", "there is nobody to greet");
    ww_log(WW_INFO, "greeting %s, attempt %d", name.data, ww_attempt());
    ww_printf("%s", ww_json_quote(ww_format("Hello, %s!", name.data)));
    return WW_ACK;
}

WW_HANDLER(greet)
