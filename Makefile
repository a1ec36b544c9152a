export PATH := $(shell scripts/tools --path):$(PATH)
# The linter's cache names files by their full paths, so one that checkouts share reports another's lines.
export GOLANGCI_LINT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/wasmworker-lint$(CURDIR)

.PHONY: help build demo tools test lint fuzz bench chaos release

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-7s %s\n", $$1, $$2 }' Makefile

build: ## Build ./wasmworker
	go build ./cmd/wasmworker

demo: build ## Run the invoice example on the embedded broker
	./wasmworker demo

tools: ## Install the brokers and toolchains that the tests use
	@scripts/tools

test: tools ## Run every test, against real brokers, with the race detector
	@scripts/test

lint: tools ## Run the linters and type checkers of every language
	golangci-lint run ./...
	cd bench && golangci-lint run ./...
	shellcheck .ci/run scripts/*
	scripts/lint-sdks
	scripts/lint-console

fuzz: ## Fuzz each parser for FUZZTIME (default 10s)
	@scripts/fuzz

bench: tools ## Measure speed against the limits and the peers; ONLY=sandbox picks one part
	cd bench && for part in $(or $(ONLY),sandbox languages queues tenants deadletters); do go run ./$$part || exit; done

chaos: tools ## Account for every message under seeded faults; ARGS=-help lists the options
	go run ./internal/chaos $(ARGS)

release: ## Build the release archives into dist/, and try them outside the checkout
	@scripts/tools release
	scripts/release
