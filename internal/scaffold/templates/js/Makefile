SOURCES := $(shell find . \( -name node_modules -o -name '.?*' \) -prune -o \( -name '*.[jt]s' -o -name '*.[cm][jt]s' -o -name '*.json' \) -print)

.PHONY: test tools

handler.wasm: $(SOURCES) node_modules
	node wasmworker/build.js $(firstword $(wildcard handler.ts) handler.js) $@

test: handler.wasm
	node --test handler.test.js

node_modules: package.json | tools
	npm install --no-audit --no-fund --ignore-scripts
	@touch $@

tools:
	@command -v npm >/dev/null || { echo "@ADVICE@" >&2; exit 1; }
