PREFIX ?= /usr/local
VERSION := $(shell git describe --tags --always --dirty 2> /dev/null || echo devel)

# Tests that need no jail of their own, and so also run inside one.
UNIT := ./cmd/... ./internal/...

.PHONY: build install generate unit test test-software lint bench clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

install: build
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin bin/supervisor bin/supervisor-mcp bin/supervisor-containerd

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

lint:
	scripts/install-tools lint
	go vet -tags software ./...
	GOARCH=arm64 CGO_ENABLED=0 go vet ./cmd/...
	.tools/golangci-lint run --build-tags software ./...

bench: build
	scripts/install-tools bench
	go run ./test/bench -bin bin

clean:
	rm -rf bin
