export CGO_ENABLED := 0
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: build test lint race faults fuzz bench promises dist

build:
	go build -o bin/volley ./cmd/volley

test:
	go tool gotestsum -- -timeout 40m ./...

# Python's linters are told not to take the Go package datasets for the library of that name.
lint:
	go vet ./...
	GOOS=darwin go vet ./env/...
	golangci-lint run
	actionlint
	biome ci --error-on-warnings internal/viewer/static
	tsc --noEmit --allowJs --checkJs --strict --target es2023 internal/viewer/static/viewer.js
	shellcheck $$(git ls-files '*.sh' '.ci/*' ':!:.ci/*.*')
	ruff check --no-cache --config 'src = []' $(PYTHON_FILES)
	ruff format --no-cache --check $(PYTHON_FILES)
	mypy --strict --cache-dir=/dev/null --ignore-missing-imports --no-site-packages --no-namespace-packages $(PYTHON_FILES)

race:
	CGO_ENABLED=1 go tool gotestsum -- -race -timeout 90m ./...

# This and bench need root, and the engine and images of .ci/services. VOLLEY_TEST_SEED gives other faults.
faults:
	VOLLEY_TEST_ALL=1 VOLLEY_TEST_FULL=1 go test ./cmd/volley -run '^TestFaults$$' -count 1 -timeout 40m -v

fuzz:
	.ci/fuzz

bench: build
	go run ./bench -volley bin/volley $(BENCH)

# Adds what is new to the records of the Go API, flags, job keys and routes. It takes nothing out.
promises:
	.ci/api record
	go test ./cmd/volley -run '^TestPromisedNames$$' -count 1 -promise

dist:
	.ci/dist $(PLATFORMS)
