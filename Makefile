PREFIX ?= /usr/local
VERSION := $(shell git describe --tags --always --dirty 2> /dev/null || echo devel)
BIN := bin
ARCHITECTURES := amd64 arm64

# Tests that need no jail of their own, and so also run inside one.
UNIT := ./cmd/... ./internal/...

.PHONY: build install uninstall dist generate unit test test-software test-day test-hosts test-agents test-container test-release lint bench clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(GO_LDFLAGS) -X main.version=$(VERSION)' -o $(BIN)/ ./cmd/...

install: build
	packaging/stage bin "$(DESTDIR)" $(PREFIX)

uninstall:
	cd $(DESTDIR)$(PREFIX) && rm -rf bin/supervisor bin/supervisor-mcp bin/supervisor-containerd share/agent-supervisor share/doc/agent-supervisor \
		share/man/man1/supervisor.1 share/bash-completion/completions/supervisor share/fish/vendor_completions.d/supervisor.fish share/zsh/*/_supervisor

dist: build
	rm -rf dist
	packaging/dist dist $(VERSION) $(ARCHITECTURES)

generate:
	scripts/install-tools lint
	go generate ./...

unit:
	go test $(UNIT)

test:
	scripts/test

test-software:
	scripts/install-tools test
	scripts/install-tools software
	go test -count=1 -timeout 40m -tags software ./test/software
	go test -count=1 -tags software -run 'Cargo|Maven|Java' ./test/network ./internal/swap
	go test -count=1 -tags software -run 'Playwright|Uvx' ./test/servers
	go test -count=1 -timeout 20m -tags software ./test/conformance

test-day:
	scripts/install-tools test
	scripts/install-tools software
	go test -count=1 -timeout 30m -tags software ./test/day

test-container:
	scripts/install-tools test
	scripts/install-tools container
	scripts/test-container

test-release:
	scripts/install-tools release
	go test -count=1 -timeout 40m -tags software ./test/release

test-agents:
	scripts/install-tools agents
	go test -count=1 -timeout 40m -tags software ./test/agents

test-hosts:
	scripts/install-tools test
	scripts/install-tools hosts
	go test -count=1 -timeout 40m -tags software ./test/hosts

lint:
	scripts/install-tools lint
	go vet -tags software ./...
	GOARCH=arm64 CGO_ENABLED=0 go vet ./cmd/...
	.tools/golangci-lint run --build-tags software ./...
	cd test/release/kube && go vet . && ../../../.tools/golangci-lint run .

bench: build
	scripts/install-tools bench
	scripts/install-tools container
	go run ./test/bench -bin bin
	go run ./test/replay

clean:
	rm -rf bin dist
