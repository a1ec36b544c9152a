ifdef WASI_SDK_PATH
WASM_CC := $(WASI_SDK_PATH)/bin/clang
else
WASM_CC := zig cc -target wasm32-wasi
endif
TEST_CC := $(if $(shell command -v $(CC)),$(CC),zig cc)
CFLAGS := -O2 -Wall -Wextra -Iwasmworker
SOURCES := $(filter-out test.c,$(wildcard *.c))

.PHONY: handler.wasm test tools

# Without -UNDEBUG, zig cc would take -O2 as leave to drop each assert().
handler.wasm: tools
	$(WASM_CC) $(CFLAGS) -UNDEBUG -mexec-model=reactor -Wl,-z,stack-size=1048576 $(SOURCES) -o $@

test: tools
	$(TEST_CC) $(CFLAGS) -UNDEBUG $(SOURCES) test.c -o handler-test
	./handler-test

tools:
	@command -v $(firstword $(WASM_CC)) >/dev/null || { echo "@ADVICE@" >&2; exit 1; }
