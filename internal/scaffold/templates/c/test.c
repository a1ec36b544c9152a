#include "wasmworker_test.h"
#include <assert.h>

int main(void) {
    ww_result greeted = ww_test_run((ww_test){.payload = "{\"name\":\"world\"}"});
    assert(greeted.verdict == WW_ACK);
    assert(strcmp(greeted.output.data, "\"Hello, world!\"") == 0);

    ww_result refused = ww_test_run((ww_test){.payload = "{\"name\":\"\"}"});
    assert(refused.verdict == WW_DEAD_LETTER);
    assert(strcmp(refused.reason.data, "NoName") == 0);

    puts("ok");
    return 0;
}
