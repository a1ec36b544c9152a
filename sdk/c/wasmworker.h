/*
 * The C SDK: it makes a function a wasmworker handler.
 *
 *     #include "wasmworker.h"
 *
 *     static ww_verdict handle(ww_bytes payload) {
 *         int64_t total;
 *         if (!ww_json_int(ww_json_get(ww_json_parse(payload), "total"), &total))
 *             return ww_dead_letter("InvalidPayload", "total must be an integer");
 *         ww_printf("%lld", (long long)total);
 *         return WW_ACK;
 *     }
 *     WW_HANDLER(handle)
 *
 * Build it with either of
 *
 *     zig cc -target wasm32-wasi -mexec-model=reactor -O2 handler.c -o handler.wasm
 *     $WASI_SDK_PATH/bin/clang -mexec-model=reactor -O2 handler.c -o handler.wasm
 *
 * Free nothing that this header returns: it lives until the message ends. Functions marked
 * __attribute__((constructor)) run once, and every message starts from the state that they left.
 * time(), getenv() and fopen() work, and rand() is seeded anew for each message.
 */
#ifndef WASMWORKER_H
#define WASMWORKER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bytes with their size. Those from this header are followed by a zero, so data is also a C string. */
typedef struct { const char *data; size_t size; } ww_bytes;

/* A list of headers ends at one whose name is NULL. NULL itself is an empty list. */
typedef struct { const char *name, *value; } ww_header;

typedef enum { WW_ACK = 1, WW_RETRY, WW_DEAD_LETTER, WW_DROP } ww_verdict;
typedef enum { WW_DEBUG, WW_INFO, WW_WARN, WW_ERROR } ww_level;

/* What a capability call returns if it fails; ww_error() gives the cause. After WW_FAILED a later try may work. */
enum { WW_DENIED = -1, WW_INVALID = -2, WW_TOO_LARGE = -3, WW_FAILED = -4 };

/* ---- ABI v1. Names that end in an underscore are this header's own. ---- */

#ifdef __wasm__
#define WW_IMPORT_(module, name) __attribute__((import_module(module), import_name(name)))
#define WW_EXPORT_(name) __attribute__((export_name(name)))
#else /* wasmworker_test.h defines the imports */
#define WW_IMPORT_(module, name)
#define WW_EXPORT_(name)
#endif
#define WW_ABI_(name) WW_IMPORT_("wasmworker_v1", name)
#define WW_FORMAT_(n) __attribute__((format(printf, n, (n) + 1)))

WW_ABI_("read") int32_t ww_read_(int part, void *into, size_t cap);
WW_ABI_("explain") void ww_explain_(const char *reason, size_t reason_size, const char *text, size_t size);
WW_ABI_("write") void ww_write_(const char *output, size_t size);
WW_ABI_("retry_after") void ww_retry_after_(int64_t ms);
WW_ABI_("log") void ww_log_(int level, const char *line, size_t size);
WW_ABI_("http") int32_t ww_http_(const char *fields, size_t fields_size, const char *body, size_t size);
WW_ABI_("publish") int32_t ww_publish_(const char *fields, size_t fields_size, const char *body, size_t size);
WW_ABI_("kv_get") int32_t ww_kv_get_(const char *key, size_t key_size);
WW_ABI_("kv_set") int32_t ww_kv_set_(const char *key, size_t key_size, const char *value, size_t size, int64_t ttl);
WW_ABI_("kv_add") int32_t ww_kv_add_(const char *key, size_t key_size, const char *value, size_t size, int64_t ttl);
WW_ABI_("kv_delete") int32_t ww_kv_delete_(const char *key, size_t key_size);
WW_IMPORT_("wasi_snapshot_preview1", "random_get") int32_t ww_random_(void *into, size_t size);

enum {
    WW_PAYLOAD_, WW_ID_, WW_CORRELATION_ID_, WW_TRACE_ID_, WW_QUEUE_, WW_ATTEMPT_, WW_ENQUEUED_AT_, WW_DEADLINE_,
    WW_HEADERS_, WW_EXCHANGE_, WW_ROUTING_KEY_, WW_CONTENT_TYPE_, WW_REPLY_, WW_REPLY_HEADERS_
};

/* The arena's first chunk is static, so that a usual message does not grow the memory. */
typedef struct { char *next; size_t left; const char *refusal; } ww_state_;
extern ww_state_ ww_;

/* Makes a `ww_verdict handler(ww_bytes payload)` the module's handler. Use it once, at file scope. */
#define WW_HANDLER(handler)                                                                      \
    static char ww_chunk_[64 << 10] __attribute__((aligned(16)));                                \
    ww_state_ ww_ = {ww_chunk_, sizeof ww_chunk_, NULL};                                         \
    WW_EXPORT_("wasmworker_handle_v1") int32_t wasmworker_handle_v1(size_t size);                \
    int32_t wasmworker_handle_v1(size_t size) { return ww_handle_(handler, size); }

/* ---- Memory and text ---- */

/* Returns memory that lives until the message ends, or crashes the message. */
static inline void *ww_alloc(size_t size) {
    if (size > SIZE_MAX / 2) abort();
    size = (size + 15) & ~(size_t)15;
    if (size > ww_.left) {
        ww_.left = size + (64 << 10);
        if (!(ww_.next = (char *)malloc(ww_.left))) abort();
    }
    ww_.left -= size;
    ww_.next += size;
    return ww_.next - size;
}

/* Views a C string as bytes. */
static inline ww_bytes ww_text(const char *text) { return (ww_bytes){text, text ? strlen(text) : 0}; }

static inline ww_bytes ww_copy_(const char *data, size_t size) {
    char *copy = (char *)ww_alloc(size + 1);
    if (size) memcpy(copy, data, size);
    copy[size] = 0;
    return (ww_bytes){copy, size};
}

static inline ww_bytes ww_vformat_(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int size = vsnprintf(ww_.next, ww_.left, format, args);
    if (size < 0) abort();
    bool fitted = (size_t)size < ww_.left; /* a multiple of 16, so ww_alloc returns that same place */
    char *text = (char *)ww_alloc((size_t)size + 1);
    if (!fitted) vsnprintf(text, (size_t)size + 1, format, again);
    va_end(again);
    return (ww_bytes){text, (size_t)size};
}

#define WW_FORMATTED_(text)                    \
    va_list args;                              \
    va_start(args, format);                    \
    ww_bytes text = ww_vformat_(format, args); \
    va_end(args)

/* Returns formatted text. */
WW_FORMAT_(1) static inline ww_bytes ww_format(const char *format, ...) {
    WW_FORMATTED_(text);
    return text;
}

/* Fills a buffer from the host's entropy, which is fit for keys. */
static inline void ww_random(void *into, size_t size) {
    if (ww_random_(into, size) != 0) abort();
}

/* ---- The message. Text that it lacks is "". Times are milliseconds since 1970. ---- */

static inline ww_bytes ww_sized_(int part, size_t size) {
    char *data = (char *)ww_alloc(size + 1);
    ww_read_(part, data, size);
    data[size] = 0;
    return (ww_bytes){data, size};
}

static inline ww_bytes ww_part_(int part) {
    int32_t size = ww_read_(part, NULL, 0);
    return ww_sized_(part, size < 0 ? 0 : (size_t)size);
}

static inline int64_t ww_number_(int part) {
    int64_t number = 0;
    ww_read_(part, &number, sizeof number);
    return number;
}

static inline const ww_header *ww_decode_(ww_bytes list) {
    ww_header *headers = (ww_header *)ww_alloc((list.size / 8 + 1) * sizeof *headers);
    size_t texts = 0;
    for (size_t at = 0; at < list.size; texts++) {
        uint32_t size;
        memcpy(&size, list.data + at, 4);
        *(texts % 2 ? &headers[texts / 2].value : &headers[texts / 2].name) = ww_copy_(list.data + at + 4, size).data;
        at += 4 + size;
    }
    headers[texts / 2] = (ww_header){NULL, NULL};
    return headers;
}

static inline const char *ww_id(void) { return ww_part_(WW_ID_).data; }
static inline const char *ww_correlation_id(void) { return ww_part_(WW_CORRELATION_ID_).data; }
static inline const char *ww_trace_id(void) { return ww_part_(WW_TRACE_ID_).data; }
static inline const char *ww_queue(void) { return ww_part_(WW_QUEUE_).data; }
static inline const char *ww_exchange(void) { return ww_part_(WW_EXCHANGE_).data; }
static inline const char *ww_routing_key(void) { return ww_part_(WW_ROUTING_KEY_).data; }
static inline const char *ww_content_type(void) { return ww_part_(WW_CONTENT_TYPE_).data; }
static inline int ww_attempt(void) { return (int)ww_number_(WW_ATTEMPT_); }         /* from 1 */
static inline int64_t ww_enqueued_at(void) { return ww_number_(WW_ENQUEUED_AT_); } /* 0 if unknown */
static inline int64_t ww_deadline(void) { return ww_number_(WW_DEADLINE_); }
static inline const ww_header *ww_headers(void) { return ww_decode_(ww_part_(WW_HEADERS_)); }

/* Returns the first value of the header with exactly that name, or "". */
static inline const char *ww_find(const ww_header *headers, const char *name) {
    for (; headers && headers->name; headers++)
        if (strcmp(headers->name, name) == 0) return headers->value;
    return "";
}

static inline int32_t ww_handle_(ww_verdict (*handler)(ww_bytes), size_t size) {
    ww_state_ before = ww_;
    unsigned seed;
    ww_random(&seed, sizeof seed);
    srand(seed);
#if defined(__wasm__) && (defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE) || defined(_BSD_SOURCE))
    srandom(seed);
    srand48((long)seed);
#endif
    ww_verdict verdict = handler(ww_sized_(WW_PAYLOAD_, size));
    fflush(NULL);
    ww_ = before;
    return (int32_t)verdict;
}

/* ---- Output, log and verdicts. A reason is a short name to group failures by, such as UnknownInvoice. ---- */

/* These append to the output, which leaves the host only with WW_ACK. printf() goes to the log. */
static inline void ww_write(ww_bytes output) { ww_write_(output.data, output.size); }

WW_FORMAT_(1) static inline void ww_printf(const char *format, ...) {
    WW_FORMATTED_(text);
    ww_write(text);
}

WW_FORMAT_(2) static inline void ww_log(ww_level level, const char *format, ...) {
    WW_FORMATTED_(line);
    ww_log_((int)level, line.data, line.size);
}

WW_FORMAT_(4) static inline ww_verdict ww_fail_(ww_verdict verdict, int64_t ms, const char *reason, const char *format, ...) {
    WW_FORMATTED_(text);
    ww_explain_(reason, strlen(reason), text.data, text.size);
    ww_retry_after_(ms);
    return verdict;
}

/* Return one of these. After the reason comes the description, as for printf(). */
#define ww_retry(reason, ...) ww_fail_(WW_RETRY, 0, reason, __VA_ARGS__)
#define ww_retry_after(ms, reason, ...) ww_fail_(WW_RETRY, ms, reason, __VA_ARGS__)
#define ww_dead_letter(reason, ...) ww_fail_(WW_DEAD_LETTER, 0, reason, __VA_ARGS__)
#define ww_drop(reason, ...) ww_fail_(WW_DROP, 0, reason, __VA_ARGS__)

/* Crashes the message, with a description as for printf(). A failed assert() does the same. */
#define ww_panic(...) (ww_retry("", __VA_ARGS__), abort())

/* ---- Capabilities. Each returns a negative status if it fails. ---- */

/* Returns the cause of the last capability call's failure. */
static inline const char *ww_error(void) { return ww_.refusal ? ww_.refusal : ww_part_(WW_REPLY_).data; }

static inline int ww_called_(int32_t status) {
    ww_.refusal = NULL;
    return status;
}

/*
 * A store private to the worker, granted by allow.kv. A change takes effect at once, whatever the verdict
 * turns out to be. A ttl_ms of 0 never expires. ww_kv_get returns 1 if the key is there and 0 if not.
 * ww_kv_add sets a key only if it is absent, and returns 1 if it did.
 */
static inline int ww_kv_get(const char *key, ww_bytes *value) {
    int status = ww_called_(ww_kv_get_(key, strlen(key)));
    *value = status == 1 ? ww_part_(WW_REPLY_) : ww_text("");
    return status;
}

static inline int ww_kv_set(const char *key, ww_bytes value, int64_t ttl_ms) {
    return ww_called_(ww_kv_set_(key, strlen(key), value.data, value.size, ttl_ms));
}

static inline int ww_kv_add(const char *key, ww_bytes value, int64_t ttl_ms) {
    return ww_called_(ww_kv_add_(key, strlen(key), value.data, value.size, ttl_ms));
}

static inline int ww_kv_delete(const char *key) { return ww_called_(ww_kv_delete_(key, strlen(key))); }

/* Writes the fields that have a value to list, unless it is NULL, and returns their size. */
static inline size_t ww_encode_(char *list, const ww_header *fields) {
    size_t at = 0;
    for (; fields && fields->name; fields++) {
        for (int i = 0; fields->value && i < 2; i++) {
            ww_bytes text = ww_text(i ? fields->value : fields->name);
            uint32_t size = (uint32_t)text.size;
            if (list) memcpy((char *)memcpy(list + at, &size, 4) + 4, text.data, size);
            at += 4 + size;
        }
    }
    return at;
}

static inline int ww_send_(int32_t (*call)(const char *, size_t, const char *, size_t), const ww_header *arguments,
                           const ww_header *headers, ww_bytes body) {
    for (const ww_header *header = headers; header && header->name; header++) {
        /* The host would take it for an argument, so a forwarded header could redirect the call. */
        if (header->name[0] != ':') continue;
        ww_.refusal = "a header's name cannot start with a colon";
        return WW_INVALID;
    }
    char *list = (char *)ww_alloc(ww_encode_(NULL, arguments) + ww_encode_(NULL, headers));
    size_t size = ww_encode_(list, arguments);
    size += ww_encode_(list + size, headers);
    return ww_called_(call(list, size, body.data, body.size));
}

typedef struct { const char *method /* default GET */, *url; const ww_header *headers; ww_bytes body; } ww_request;
typedef struct { const ww_header *headers /* with names in lower case */; ww_bytes body; } ww_response;

/* Makes a request to an origin in allow.http, and returns the status code of its response. */
static inline int ww_http(ww_request request, ww_response *response) {
    ww_header arguments[] = {{":method", request.method}, {":url", request.url}, {NULL, NULL}};
    int status = ww_send_(ww_http_, arguments, request.headers, request.body);
    *response = (ww_response){NULL, ww_text("")};
    if (status >= 0) *response = (ww_response){ww_decode_(ww_part_(WW_REPLY_HEADERS_)), ww_part_(WW_REPLY_)};
    return status;
}

/* A message for a queue, or else for an exchange. Without a correlation id it inherits this message's. */
typedef struct {
    const char *queue, *exchange, *routing_key, *correlation_id, *content_type;
    uint8_t priority;
    int64_t delay_ms;
    const ww_header *headers;
    ww_bytes body;
} ww_publication;

/* Queues a message, to be sent only with WW_ACK. allow.publish grants it. */
static inline int ww_publish(ww_publication p) {
    ww_header arguments[] = {
        {":queue", p.queue},
        {":exchange", p.exchange},
        {":routing-key", p.routing_key},
        {":correlation-id", p.correlation_id},
        {":content-type", p.content_type},
        {":priority", ww_format("%d", p.priority).data},
        {":delay-ms", ww_format("%lld", (long long)p.delay_ms).data},
        {NULL, NULL},
    };
    return ww_send_(ww_publish_, arguments, p.headers, p.body);
}

/* ---- JSON. Each function that takes a value accepts NULL, so that calls can be nested. ---- */

enum { WW_JSON_MAX_DEPTH = 256 };
typedef enum { WW_NULL, WW_FALSE, WW_TRUE, WW_NUMBER, WW_STRING, WW_ARRAY, WW_OBJECT } ww_json_kind;

typedef struct ww_json {
    ww_json_kind kind;
    ww_bytes name;                      /* of a member of an object */
    ww_bytes text;                      /* the contents of a string, or a number as it was written */
    const struct ww_json *first, *next; /* an array's or object's first item, and this item's successor */
} ww_json;

/* The parser works on its own copy of the text. That ends in a zero, which no rule accepts. */
static inline bool ww_json_eat_(char **at, char c) { return **at == c ? (++*at, true) : false; }

static inline char ww_json_token_(char **at) {
    while (**at == ' ' || **at == '\n' || **at == '\t' || **at == '\r') ++*at;
    return **at;
}

static inline bool ww_json_digits_(char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9') ++*at;
    return *at > start;
}

/* Returns the code of the \uXXXX at `at`, or -1. */
static inline long ww_json_unit_(const char *at) {
    char hex[5] = {0};
    if (at[0] != '\\' || at[1] != 'u') return -1;
    for (int i = 0; i < 4; i++)
        if (!(hex[i] = at[2 + i]) || !strchr("0123456789abcdefABCDEF", hex[i])) return -1;
    return strtol(hex, NULL, 16);
}

/* Decodes one escape to *out, which never overtakes *at. */
static inline bool ww_json_escape_(char **at, char **out) {
    const char *letters = "\"\\/bfnrt", *letter = (*at)[1] ? strchr(letters, (*at)[1]) : NULL;
    long code = letter ? "\"\\/\b\f\n\r\t"[letter - letters] : ww_json_unit_(*at);
    if (code < 0) return false;
    *at += letter ? 2 : 6;
    if (code >> 10 == 0xd800 >> 10 && ww_json_unit_(*at) >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (ww_json_unit_(*at) & 0x3ff);
        *at += 6;
    }
    if (code >= 0xd800 && code <= 0xdfff) code = 0xfffd;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
    while (more--) *(*out)++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return true;
}

static inline bool ww_json_string_(char **at, ww_bytes *text) {
    if (ww_json_token_(at) != '"') return false;
    char *start = *at + 1, *in = start, *out = start;
    for (;;) {
        while ((unsigned char)*in >= ' ' && *in != '"' && *in != '\\') *out++ = *in++;
        if (*in == '"') break;
        if (*in != '\\' || !ww_json_escape_(&in, &out)) return false;
    }
    *at = in + 1;
    *out = 0;
    *text = (ww_bytes){start, (size_t)(out - start)};
    return true;
}

static inline bool ww_json_number_(char **at, ww_bytes *text) {
    const char *start = *at;
    ww_json_eat_(at, '-');
    if (!ww_json_eat_(at, '0') && !ww_json_digits_(at)) return false;
    if (ww_json_eat_(at, '.') && !ww_json_digits_(at)) return false;
    if (ww_json_eat_(at, 'e') || ww_json_eat_(at, 'E')) {
        if (!ww_json_eat_(at, '+')) ww_json_eat_(at, '-');
        if (!ww_json_digits_(at)) return false;
    }
    *text = ww_copy_(start, (size_t)(*at - start));
    return true;
}

static inline bool ww_json_word_(char **at, const char *word) {
    return strncmp(*at, word, strlen(word)) == 0 ? (*at += strlen(word), true) : false;
}

static inline ww_json *ww_json_value_(char **at, int depth) {
    ww_json *value = (ww_json *)ww_alloc(sizeof *value);
    *value = (ww_json){WW_NULL, {"", 0}, {"", 0}, NULL, NULL};
    char first = ww_json_token_(at);
    switch (first) {
    case 'n': return ww_json_word_(at, "null") ? value : NULL;
    case 'f': return value->kind = WW_FALSE, ww_json_word_(at, "false") ? value : NULL;
    case 't': return value->kind = WW_TRUE, ww_json_word_(at, "true") ? value : NULL;
    case '"': return value->kind = WW_STRING, ww_json_string_(at, &value->text) ? value : NULL;
    case '[': value->kind = WW_ARRAY; break;
    case '{': value->kind = WW_OBJECT; break;
    default: return value->kind = WW_NUMBER, ww_json_number_(at, &value->text) ? value : NULL;
    }
    if (depth == WW_JSON_MAX_DEPTH) return NULL;
    ++*at;
    for (const ww_json **link = &value->first; ww_json_token_(at) != (first == '[' ? ']' : '}');) {
        ww_bytes name = {"", 0};
        if (value->first && !ww_json_eat_(at, ',')) return NULL;
        if (first == '{' && !(ww_json_string_(at, &name) && ww_json_token_(at) && ww_json_eat_(at, ':'))) return NULL;
        ww_json *item = ww_json_value_(at, depth + 1);
        if (!item) return NULL;
        item->name = name;
        *link = item;
        link = &item->next;
    }
    ++*at;
    return value;
}

/* Returns NULL if the text is not JSON, or nests deeper than WW_JSON_MAX_DEPTH. */
static inline const ww_json *ww_json_parse(ww_bytes text) {
    char *start = (char *)ww_copy_(text.data, text.size).data, *at = start;
    const ww_json *value = ww_json_value_(&at, 0);
    ww_json_token_(&at);
    return at == start + text.size ? value : NULL;
}

/* Returns an object's member, or NULL. Of two with one name, the last counts. */
static inline const ww_json *ww_json_get(const ww_json *object, const char *name) {
    const ww_json *found = NULL;
    size_t size = strlen(name);
    for (const ww_json *m = object && object->kind == WW_OBJECT ? object->first : NULL; m; m = m->next)
        if (m->name.size == size && memcmp(m->name.data, name, size) == 0) found = m;
    return found;
}

/* These return false if the value is of another kind. An integer must be written as one, and fit. */
static inline bool ww_json_string(const ww_json *value, ww_bytes *text) {
    return value && value->kind == WW_STRING ? (*text = value->text, true) : false;
}

static inline bool ww_json_double(const ww_json *value, double *number) {
    return value && value->kind == WW_NUMBER ? (*number = strtod(value->text.data, NULL), true) : false;
}

static inline bool ww_json_int(const ww_json *value, int64_t *number) {
    if (!value || value->kind != WW_NUMBER) return false;
    bool negative = value->text.data[0] == '-';
    uint64_t size = 0;
    if (value->text.size - negative > 19) return false;
    for (const char *digit = value->text.data + negative; *digit; digit++) {
        if (*digit < '0' || *digit > '9') return false;
        size = size * 10 + (uint64_t)(*digit - '0');
    }
    if (size > (uint64_t)INT64_MAX + negative) return false;
    *number = (int64_t)(negative ? 0 - size : size);
    return true;
}

/* Returns text as a JSON string, with its quotes. */
static inline const char *ww_json_quote(ww_bytes text) {
    if (text.size > SIZE_MAX / 8) abort();
    char *quoted = (char *)ww_alloc(6 * text.size + 3), *out = quoted;
    *out++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c < ' ' || c == '"' || c == '\\') out += snprintf(out, 7, "\\u%04x", c);
        else *out++ = (char)c;
    }
    memcpy(out, "\"", 2);
    return quoted;
}

#endif
