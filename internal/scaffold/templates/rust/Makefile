TARGET := wasm32-unknown-unknown

.PHONY: handler.wasm test tools

handler.wasm: tools
	@test -d "$$(rustc --print target-libdir --target $(TARGET))" || \
	  { echo "Rust lacks its WebAssembly target; run: rustup target add $(TARGET)" >&2; exit 1; }
	cargo rustc --release --target $(TARGET) --target-dir target -- -C link-arg=--demangle
	cp target/$(TARGET)/release/handler.wasm $@

test: tools
	cargo test

tools:
	@command -v cargo >/dev/null || { echo "@ADVICE@" >&2; exit 1; }
