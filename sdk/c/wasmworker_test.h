/*
 * Runs a handler in a native test program, with fakes for the capabilities. Include it in one file, and
 * link that with the handler. Unlike the host it does not reset globals between messages.
 *
 *     ww_result result = ww_test_run((ww_test){.payload = "{\"total\":3}"});
 *     assert(result.verdict == WW_ACK && strcmp(result.output.data, "3") == 0);
 */
#ifndef WASMWORKER_TEST_H
#define WASMWORKER_TEST_H

#include "wasmworker.h"
#include <time.h>

/* Stands in for a worker and a message. Every member is optional. Publishing is always allowed. */
typedef struct {
    const char *payload, *id, *correlation_id, *trace_id, *queue, *exchange, *routing_key, *content_type;
    int attempt;
    int64_t enqueued_at;
    const ww_header *headers;
    bool kv; /* grants a store, which lasts as long as the program and in which nothing expires */
    int (*http)(ww_request request, ww_response *response); /* returns a status code; NULL denies requests */
} ww_test;

/* A published message. Its fields are its headers, and arguments such as ":queue". */
typedef struct { const ww_header *fields; ww_bytes body; } ww_published;

/* As in a worker, only WW_ACK has output or publishes. */
typedef struct {
    ww_verdict verdict;
    ww_bytes reason, description, output;
    int64_t retry_after_ms;
    ww_published *published;
    size_t published_count;
} ww_result;

typedef struct ww_entry_ { ww_bytes key, value; struct ww_entry_ *next; } ww_entry_;

static struct { ww_test test; ww_result result; ww_bytes parts[WW_REPLY_HEADERS_ + 1]; ww_entry_ *kv; } ww_fake_;

int32_t wasmworker_handle_v1(size_t size);

/* Joins two runs of bytes in memory that outlives the message. */
static inline ww_bytes ww_keep_(ww_bytes before, const void *data, size_t size) {
    char *kept = (char *)calloc(before.size + size + 1, 1);
    if (!kept) abort();
    if (before.size) memcpy(kept, before.data, before.size);
    if (size) memcpy(kept + before.size, data, size);
    return (ww_bytes){kept, before.size + size};
}

static inline ww_bytes ww_kept_(const void *data, size_t size) { return ww_keep_(ww_text(""), data, size); }

static inline ww_bytes ww_list_(const ww_header *headers) {
    char *list = (char *)ww_alloc(ww_encode_(NULL, headers));
    return (ww_bytes){list, ww_encode_(list, headers)};
}

static inline ww_result ww_test_run(ww_test t) {
    int64_t numbers[] = {t.attempt ? t.attempt : 1, t.enqueued_at, ((int64_t)time(NULL) + 30) * 1000};
    ww_bytes parts[WW_REPLY_HEADERS_ + 1] = {
        ww_text(t.payload), ww_text(t.id), ww_text(t.correlation_id), ww_text(t.trace_id), ww_text(t.queue),
        {(char *)numbers, 8}, {(char *)(numbers + 1), 8}, {(char *)(numbers + 2), 8},
        ww_list_(t.headers), ww_text(t.exchange), ww_text(t.routing_key), ww_text(t.content_type),
    };
    memcpy(ww_fake_.parts, parts, sizeof parts);
    ww_fake_.test = t;
    ww_fake_.result = (ww_result){WW_ACK, ww_text(""), ww_text(""), ww_text(""), 0, NULL, 0};
    ww_verdict verdict = (ww_verdict)wasmworker_handle_v1(parts[WW_PAYLOAD_].size);
    ww_result result = ww_fake_.result;
    result.verdict = verdict;
    if (verdict != WW_ACK) result.output = ww_text(""), result.published_count = 0;
    return result;
}

int32_t ww_read_(int part, void *into, size_t cap) {
    ww_bytes data = ww_fake_.parts[part];
    if (cap && data.size) memcpy(into, data.data, cap < data.size ? cap : data.size);
    return (int32_t)data.size;
}

void ww_explain_(const char *reason, size_t reason_size, const char *text, size_t size) {
    ww_fake_.result.reason = ww_kept_(reason, reason_size);
    ww_fake_.result.description = ww_kept_(text, size);
}

void ww_write_(const char *output, size_t size) { ww_fake_.result.output = ww_keep_(ww_fake_.result.output, output, size); }
void ww_retry_after_(int64_t ms) { ww_fake_.result.retry_after_ms = ms; }
void ww_log_(int level, const char *line, size_t size) { fprintf(stderr, "log %d: %.*s\n", level, (int)size, line); }

int32_t ww_random_(void *into, size_t size) {
    for (size_t i = 0; i < size; i++) ((unsigned char *)into)[i] = (unsigned char)rand();
    return 0;
}

static inline int32_t ww_deny_(const char *cause) { return ww_fake_.parts[WW_REPLY_] = ww_text(cause), WW_DENIED; }

int32_t ww_http_(const char *fields, size_t fields_size, const char *body, size_t size) {
    if (!ww_fake_.test.http) return ww_deny_("HTTP is denied: set ww_test.http, and allow.http in the config");
    const ww_header *all = ww_decode_((ww_bytes){fields, fields_size});
    const char *method = ww_find(all, ":method");
    ww_response response = {NULL, ww_text("")};
    int status = ww_fake_.test.http((ww_request){*method ? method : "GET", ww_find(all, ":url"), all, ww_copy_(body, size)}, &response);
    ww_fake_.parts[WW_REPLY_] = response.body;
    ww_fake_.parts[WW_REPLY_HEADERS_] = ww_list_(response.headers);
    return status;
}

int32_t ww_publish_(const char *fields, size_t fields_size, const char *body, size_t size) {
    ww_result *r = &ww_fake_.result;
    ww_state_ arena = ww_;
    ww_.left = 0; /* decode into a new chunk, which outlives the message */
    ww_published one = {ww_decode_((ww_bytes){fields, fields_size}), ww_kept_(body, size)};
    ww_ = arena;
    ww_bytes before = {(const char *)r->published, r->published_count++ * sizeof one};
    r->published = (ww_published *)ww_keep_(before, &one, sizeof one).data;
    return 0;
}

/* Returns the link to a key's entry, which is NULL if it has none. */
static inline ww_entry_ **ww_link_(const char *key, size_t size) {
    ww_entry_ **link = &ww_fake_.kv;
    while (*link && ((*link)->key.size != size || memcmp((*link)->key.data, key, size) != 0)) link = &(*link)->next;
    return link;
}

int32_t ww_kv_get_(const char *key, size_t key_size) {
    if (!ww_fake_.test.kv) return ww_deny_("key-value is denied: set ww_test.kv, and allow.kv in the config");
    ww_entry_ *entry = *ww_link_(key, key_size);
    if (entry) ww_fake_.parts[WW_REPLY_] = entry->value;
    return entry != NULL;
}

int32_t ww_kv_delete_(const char *key, size_t key_size) {
    int32_t found = ww_kv_get_(key, key_size);
    ww_entry_ **link = ww_link_(key, key_size);
    if (found == 1) *link = (*link)->next;
    return found < 0 ? found : 0;
}

int32_t ww_kv_add_(const char *key, size_t key_size, const char *value, size_t size, int64_t ttl) {
    (void)ttl;
    int32_t found = ww_kv_get_(key, key_size);
    ww_entry_ entry = {ww_kept_(key, key_size), ww_kept_(value, size), ww_fake_.kv};
    if (found == 0) ww_fake_.kv = (ww_entry_ *)ww_kept_(&entry, sizeof entry).data;
    return found < 0 ? found : !found;
}

int32_t ww_kv_set_(const char *key, size_t key_size, const char *value, size_t size, int64_t ttl) {
    ww_kv_delete_(key, key_size);
    return ww_kv_add_(key, key_size, value, size, ttl) < 0 ? WW_DENIED : 0;
}

#endif
