PYTHON ?= python3
SLURM ?= 24.11
JOBS ?= 3
BIN := .venv/bin
SANDBOX := tests/sandbox/slurm-sandbox

.PHONY: test lint unit integration test-long bench demo docs build clean

test: lint unit integration

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: .venv/ready
	$(BIN)/pytest -q -n $(JOBS) tests/unit

integration: .venv/ready
	$(BIN)/python $(SANDBOX) build
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal tests/integration

test-long: .venv/ready
	SEEDS=30 $(BIN)/pytest -q -n $(JOBS) tests/integration -k 'test_law or random'

bench: .venv/ready
	$(BIN)/pytest -q -s tests/benchmarks

demo: .venv/ready
	PATH="$(CURDIR)/$(BIN):$$PATH" docs/examples/phoebe/demo.sh $(SLURM)

docs: .venv/ready
	$(BIN)/python -m docs.generate

build: .venv/ready
	$(BIN)/ansible-galaxy collection build --force --output-path .build </dev/null

clean:
	rm -rf .venv .build

.venv/ready: tests/requirements.txt requirements.txt
	$(PYTHON) -m venv .venv || { apt-get update -q && apt-get install -qy python3-venv && $(PYTHON) -m venv .venv; }
	$(BIN)/pip install --quiet -r tests/requirements.txt
	touch $@
