.PHONY: handler.wasm test tools

handler.wasm: tools
	GOOS=wasip1 GOARCH=wasm go build -trimpath -buildvcs=false -buildmode=c-shared -o $@ .

test: tools
	go test ./...

tools:
	@command -v go >/dev/null || { echo "@ADVICE@" >&2; exit 1; }
