# One setting for every build, so that tests, linters and releases share the build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# golangci-lint caches findings with their absolute paths, so checkouts that share a cache read each other's files.
export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/segpurge/lint-$(shell pwd | cksum | cut -d' ' -f1)

# CI has time to race only the services and what shares work among cores. `make race RACED=./...` takes the rest too.
RACED := ./tasks/... ./api/... ./segstore/... ./pinot/... ./rewrite ./predicate
CLUSTER := ./integration/cluster

.PHONY: help build test race integration soak bench bench-places bench-lakes lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

build: ## Build the three commands into bin/
	go build -o bin/ ./cmd/...

test: ## Run the tests that need only Go
	go test ./...

race: ## Run the concurrent packages' tests under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race $(RACED)

integration: ## Run the tests against real servers; .ci/install provides them
	go test -tags integration -count 1 -timeout 20m $$(go list -tags integration ./integration/... | grep -v -e /integration/cluster -e /integration/faults)
	go test -tags integration -run '^$$' $(CLUSTER)
	integration/tools/pinot-cluster/start go test -tags integration -count 1 -timeout 15m $(CLUSTER)

soak: ## Kill, pause and wipe a real fleet for half an hour
	SEGPURGE_SOAK=30m go test -tags integration -timeout 1h -v ./integration/soak

bench: ## Time segpurge against Pinot's own purge
	go run -tags integration ./integration/bench

bench-places: ## Time a purge on S3 and on a live cluster against one in a folder
	integration/tools/pinot-cluster/start go test -tags integration -run '^$$' -bench . -benchtime 3x ./integration/bench

bench-lakes: ## Time segpurge against other engines on Iceberg and Delta
	-go run -tags integration ./integration/iceberg/bench
	go run -tags integration ./integration/delta/bench -rows 10000000

lint: ## Check the Go, Java, Python and shell code, and go.mod
	go mod tidy -diff
	go vet -tags integration ./...
	golangci-lint run
	.ci/checkstyle/run $$(git ls-files '*.java')
	ruff check --no-cache integration
	git ls-files '*.py' | xargs -n 1 mypy --strict --ignore-missing-imports --cache-dir /dev/null
	shellcheck $$(git grep -l '^#!/usr/bin/env bash')
