# Static binaries. Tests use the same setting, so that they share one build cache.
export CGO_ENABLED := 0

PROGRAMS := ./functions/cmd/sluice ./functions/cmd/sluice-sandbox
# gRPC's debug pages use templates, which keep the linker from dropping unused methods: a sixth of the program.
# .goreleaser.yaml has the same tag.
TAGS := grpcnotrace

# Narrow a run with, for example: make test PACKAGES=./internal/plan/...
PACKAGES ?= ./...

# The fault simulation and the fuzz targets: see docs/development/faults.md.
FIRST ?= 0
SEEDS ?= 100000
FUZZTIME ?= 30s

# A variable, since its commas would end an argument of $(if).
QUICK_LINTERS := errcheck,ineffassign,misspell,revive,unconvert,usestdlibvars

.DEFAULT_GOAL := help
.PHONY: help build install dist image demo run cluster test test-magnum test-release race oracle soak replay days break-rules fuzz bench microbench lint generate verify clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/sluice and bin/sluice-sandbox
	@test -e bin/sluice || echo "Building bin/. The first time, Go downloads and compiles for a few minutes." >&2
	@version=$$(.ci/version) && go build -tags $(TAGS) -ldflags "-X main.version=$$version" -o bin/ $(PROGRAMS)

install: ## Install both in GOBIN, and sluice as a kubectl plugin too
	@version=$$(.ci/version) && go install -tags $(TAGS) -ldflags "-s -w -X main.version=$$version" $(PROGRAMS)
	@dir=$$(dirname "$$(go list -f '{{.Target}}' ./functions/cmd/sluice)") && \
		ln -sf sluice "$$dir/kubectl-sluice" && ln -sf sluice "$$dir/kubectl_complete-sluice" && \
		echo "Installed sluice, sluice-sandbox and the kubectl plugin in $$dir" && \
		case ":$$PATH:" in *":$$dir:"*) ;; *) echo "That directory is not on your PATH." ;; esac

dist: ## Build a release for PLATFORMS into bin/dist and bin/image
	@.ci/dist

image: ## Build only its image, without Docker
	@.ci/dist image

demo: build ## Play a short story on an in-memory cluster, and check it (needs only Go)
	@bin/sluice-sandbox demo

run: build ## Keep that world up on PORT (default 8080), to drive with curl
	@exec bin/sluice-sandbox run

cluster: build ## The same on a real control plane, to drive with kubectl too
	@plane=$$(.ci/control-plane) && SLUICE_TEST_CONTROL_PLANE=$$plane exec bin/sluice-sandbox cluster

test: ## Run the tests, installing a control plane if conda, mamba or micromamba is there
	@.ci/test $(PACKAGES)

test-magnum: ## Test against the real Keystone and Magnum, installing Debian's packages if root
	@.ci/magnum

test-release: ## Run what install and dist make, away from the checkout (Linux)
	@.ci/test-release

race: ## Run the race detector where passes and watches share memory (needs a C compiler)
	@CGO_ENABLED=1 .ci/test -race ./internal/engine/... ./internal/cluster/... ./internal/source/...

oracle: ## Compare the fit of 500 random cases with the real scheduler's
	@SLUICE_TEST_ORACLE_CASES=500 .ci/test -timeout 30m -run Scheduler ./internal/plan/fit

soak: ## Play SEEDS seeds of the fault simulation from FIRST, on every core (a few hours on two)
	go test -v -count=1 -timeout 0 -run TestSeeds ./internal/sandbox/faults -first $(FIRST) -seeds $(SEEDS)

replay: ## Play one SEED of it, and print its trace
	go test -v -count=1 -run TestSeeds ./internal/sandbox/faults -first $(or $(SEED),$(error set SEED)) -seeds 1

days: ## Play the scripted day with a function that scales to zero, and with DAYS seeds of faults
	go test -v -count=1 -timeout 0 -run TheDay ./internal/sandbox/faults -first $(FIRST) -days $(or $(DAYS),20)

break-rules: ## Break each rule of the Ledger and the planner in turn, and see the simulation catch it
	go test -v -count=1 -timeout 0 -run TestBrokenRules ./internal/sandbox/faults -break -first $(FIRST) -seeds $(SEEDS)

fuzz: ## Fuzz the event decoder and the manifest reader, each for FUZZTIME
	go test -run '^$$' -fuzz FuzzEvent -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./functions
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./internal/manifest

bench: build ## Measure on a real control plane; takes PEER, ROWS, CONTENDERS and OUT (Linux)
	@plane=$$(.ci/control-plane) && SLUICE_TEST_CONTROL_PLANE=$$plane exec bin/sluice-sandbox bench \
		--peer='$(PEER)' --rows='$(ROWS)' --contenders='$(CONTENDERS)' --out='$(or $(OUT),bin/bench)'

microbench: ## Run the Go benchmarks
	go test -p 1 -run '^$$' -bench . -benchmem -timeout 30m $(PACKAGES)

lint: ## Check the direction of imports, and run golangci-lint (installing it) and go vet
	@.ci/imports
	@.ci/lint $(PACKAGES)
	go vet -tags knative,kueue,magnum,measure $(PACKAGES)
	$(if $(filter ./...,$(PACKAGES)),@.ci/capi lint)

generate: ## Rewrite the CRDs, deep-copy functions, JSON schemas, the chart's copies and RBAC, and the manual's reference
	.ci/controller-gen object crd paths=./internal/api output:crd:dir=deploy/crds
	.ci/controller-gen object paths=./internal/extension
	rm -rf deploy/chart/crds deploy/chart/files
	cp -R deploy/crds deploy/chart/crds
	cp -R deploy/monitoring deploy/chart/files
	go generate ./events
	go run ./deploy/internal/rbacgen >deploy/chart/templates/_watched.tpl
	go run ./internal/refgen docs/reference

verify: ## Check generated files, go.mod and formatting, changing nothing
	@.ci/verify

clean: ## Remove bin/
	rm -rf bin
