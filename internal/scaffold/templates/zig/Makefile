MODULES := --dep wasmworker -Mroot=handler.zig -Mwasmworker=wasmworker/wasmworker.zig

.PHONY: handler.wasm test tools

handler.wasm: tools
	zig build-exe -target wasm32-wasi -O ReleaseSafe -fno-entry -rdynamic --stack 1048576 $(MODULES) -femit-bin=$@

test: tools
	zig test $(MODULES)

tools:
	@command -v zig >/dev/null || { echo "@ADVICE@" >&2; exit 1; }
