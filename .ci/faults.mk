# The fault simulation and the fuzz targets. See docs/faults.md.
export CGO_ENABLED := 0

FIRST ?= 0
SEEDS ?= 100000
FUZZTIME ?= 30s

.PHONY: soak replay break-rules fuzz

soak: ## Play SEEDS seeds of the fault simulation from FIRST, on every core (hours)
	go test -v -count=1 -timeout 0 -run TestSeeds ./internal/sandbox/faults -first $(FIRST) -seeds $(SEEDS)

replay: ## Play one SEED of it, and print its trace
	go test -v -count=1 -run TestSeeds ./internal/sandbox/faults -first $(or $(SEED),$(error set SEED)) -seeds 1

break-rules: ## Break each rule of the Ledger in turn, and see the simulation catch it
	go test -v -count=1 -timeout 0 -run TestBrokenRules ./internal/sandbox/faults -break -first $(FIRST) -seeds $(SEEDS)

fuzz: ## Fuzz the event decoder and the manifest reader, each for FUZZTIME
	go test -run '^$$' -fuzz FuzzEvent -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./functions
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./internal/manifest
