/* The handler that the conformance kit drives: see docs/handlers/conformance.md. */
#include "wasmworker.h"
#include <time.h>

static int count;

__attribute__((constructor)) static void prepare(void) { count = 100; }

static bool is(const char *scenario) { return strcmp(ww_find(ww_headers(), "scenario"), scenario) == 0; }

static ww_verdict settle(int status) { return status < 0 ? ww_retry("", "%s", ww_error()) : WW_ACK; }

static ww_verdict publish(ww_bytes payload) {
    if (ww_publish((ww_publication){.queue = "next", .body = payload}) < 0) return ww_retry("", "%s", ww_error());
    return settle(ww_publish((ww_publication){
        .exchange = "events",
        .routing_key = "a.b",
        .correlation_id = "thread",
        .content_type = "text/plain",
        .priority = 7,
        .delay_ms = 2500,
        .headers = (ww_header[]){{ww_find(ww_headers(), "name"), "blue"}, {0}},
        .body = payload,
    }));
}

static ww_verdict handle(ww_bytes payload) {
    if (is("retry")) return ww_retry("", "%s", payload.data);
    if (is("retry-after")) return ww_retry_after(1500, "Busy", "%s", payload.data);
    if (is("dead-letter")) return ww_dead_letter("Unwanted", "%s", payload.data);
    if (is("drop")) return ww_drop("Stale", "%s", payload.data);
    if (is("panic")) ww_panic("%s", payload.data);
    if (is("kv-set")) return settle(ww_kv_set("key", payload, 0));
    if (is("kv-delete")) return settle(ww_kv_delete("key"));
    if (is("publish")) return publish(payload);

    int status = 0;
    if (is("echo")) {
        ww_write(payload);
    } else if (is("metadata")) {
        ww_printf("%s\n%s\n%s\n%s\n", ww_id(), ww_correlation_id(), ww_trace_id(), ww_queue());
        ww_printf("%s\n%s\n%s\n", ww_exchange(), ww_routing_key(), ww_content_type());
        ww_printf("%d\n%lld\n%lld\n", ww_attempt(), (long long)ww_enqueued_at(), (long long)ww_deadline());
        for (const ww_header *h = ww_headers(); h->name; h++) ww_printf("%s=%s\n", h->name, h->value);
    } else if (is("log")) {
        for (ww_level level = WW_DEBUG; level <= WW_ERROR; level++) ww_log(level, "%s", payload.data);
    } else if (is("count")) {
        ww_printf("%d\n", ++count);
    } else if (is("random")) {
        ww_printf("%d\n", rand());
    } else if (is("clock")) {
        ww_printf("%lld\n", (long long)time(NULL) * 1000);
    } else if (is("env")) {
        const char *value = getenv(payload.data);
        ww_printf("%s\n", value ? value : "");
    } else if (is("http")) {
        ww_header headers[] = {{"x-question", "why"}, {0}};
        ww_response response;
        int code = ww_http((ww_request){"PUT", ww_find(ww_headers(), "url"), headers, payload}, &response);
        ww_printf("%d\n%s\n", code, code < 0 ? ww_error() : ww_find(response.headers, "x-answer"));
        ww_write(response.body);
    } else if (is("kv-get")) {
        ww_bytes value;
        status = ww_kv_get("key", &value);
        ww_write(status == 1 ? value : ww_text("absent"));
    } else if (is("kv-add")) {
        status = ww_kv_add("key", payload, 60000);
        ww_printf("%s\n", status == 1 ? "true" : "false");
    } else {
        return ww_dead_letter("UnknownScenario", "%s", ww_find(ww_headers(), "scenario"));
    }
    return settle(status);
}

WW_HANDLER(handle)
