/* The fakes stand in for the capabilities. */
#include "wasmworker_test.h"
#include <assert.h>

static int created(ww_request request, ww_response *response) {
    response->body = request.body;
    return 201;
}

static ww_result run(const char *scenario, bool granted) {
    ww_header headers[] = {{"scenario", scenario}, {"name", "colour"}, {0}};
    return ww_test_run((ww_test){.payload = "text", .headers = headers, .kv = granted, .http = created});
}

static bool writes(const char *scenario, const char *output) { return strcmp(run(scenario, true).output.data, output) == 0; }

int main(void) {
    assert(strstr(run("kv-get", false).description.data, "allow.kv"));
    assert(writes("kv-add", "true\n") && writes("kv-add", "false\n") && writes("kv-get", "text"));
    assert(writes("kv-delete", "") && writes("kv-get", "absent"));
    assert(writes("kv-set", "") && writes("kv-get", "text"));
    assert(writes("http", "201\n\ntext"));

    ww_result result = run("publish", true);
    assert(writes("echo", "text")); /* a later message leaves the result alone */
    assert(result.published_count == 2 && strcmp(ww_find(result.published[1].fields, "colour"), "blue") == 0);
    return 0;
}
