# The tools below are installed into .tools/ on first use, outside the Go workspace, so that they cannot change its versions.
BUF_VERSION := v1.75.0
GOLANGCI_LINT_VERSION := v2.15.0
BUF ?= .tools/buf-$(BUF_VERSION)/buf
GOLANGCI_LINT ?= .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: build demo test test-full bench generate check-generated lint lint-go lint-js lint-proto chromium

build:
	CGO_ENABLED=0 go build -o bin/ahcp ./cmd/ahcp

demo: chromium
	bin/ahcp demo

test: chromium
	go test ./...

# Adds the tests that install outside programs.
test-full: chromium
	go test -tags full -timeout 25m ./...

bench: chromium
	go run ./bench/gateway
	go run ./bench/gateway -scale
	go run ./bench/browser

chromium: build
	@tools/install-chromium bin/ahcp

generate: $(BUF)
	$(BUF) generate

check-generated: $(BUF)
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(BUF) generate --output "$$fresh" && diff -r gen "$$fresh/gen"
	GOWORK=off go mod tidy -diff

lint: lint-go lint-js lint-proto

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...

lint-js:
	npm ci --no-audit --no-fund
	npm run lint
	npm run typecheck

lint-proto: $(BUF)
	$(BUF) lint
	$(BUF) format --diff --exit-code

.tools/buf-%/buf:
	GOBIN=$(abspath $(@D)) go install github.com/bufbuild/buf/cmd/buf@$*

.tools/golangci-lint-%/golangci-lint:
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
