# Debian's Python is built with optimisations that pyenv's lacks, and runs playbooks faster.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
SLURM ?= 24.11
JOBS ?= 4
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q
SANDBOX := tests/sandbox/slurm-sandbox
WITH_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"

.PHONY: test test-newest lint unit ecosystem integration test-long test-churn views test-law test-verdicts test-versions molecule actionlint bench demo rehearsal docs build clean roots chromium

test: lint roots chromium
	$(PYTEST) -n $(JOBS) --dist worksteal

test-newest: .venv/ready
	$(SANDBOX) build --slurm newest
	VERSIONS=newest $(PYTEST) -n $(JOBS) --dist worksteal tests/integration -k newest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

ecosystem: chromium
unit ecosystem: .venv/ready
	$(PYTEST) -n $(JOBS) tests/$@

integration: roots
	$(PYTEST) -n $(JOBS) --dist worksteal tests/integration

test-long: roots chromium
	$(SANDBOX) build --slurm newest
	VERSIONS='22.05 24.11 newest' EVERY_VERSION=1 SEEDS=10 STRIDE=1 FUZZ_ROUNDS=5000 $(PYTEST) -n $(JOBS) --dist worksteal

test-churn: roots
	$(SANDBOX) build --slurm newest
	VERSIONS='24.11 newest' $(PYTEST) -n 2 -rP tests/churn

views: roots
	$(SANDBOX) build --slurm newest
	rm -f tests/unit/views/*.json
	VERSIONS='22.05 24.11 newest' SAVE_VIEWS=1 $(PYTEST) -n 3 tests/integration/test_view.py

test-law: roots
	SEEDS=10 ROUNDS=25 $(PYTEST) -n $(JOBS) tests/integration/test_law.py -k test_a_b_a

test-verdicts: roots
	$(SANDBOX) build --slurm newest
	VERSIONS='22.05 24.11 newest' VERDICT_SEEDS=5 VERDICT_ROUNDS=$${VERDICT_ROUNDS:-10} \
		$(PYTEST) -n $(JOBS) -rP tests/integration/test_verdicts.py

test-versions: roots
	$(PYTEST) -s tests/versions

molecule: roots
	mkdir -p .build/ansible_collections/hpc_policy
	ln -sfn "$(CURDIR)" .build/ansible_collections/hpc_policy/slurm
	$(WITH_VENV) ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/.build" MOLECULE_GLOB='tests/molecule/*/molecule.yml' LC_ALL=C.UTF-8 \
		$(BIN)/molecule --base-config tests/molecule/config.yml test $(if $(SCENARIO),-s $(SCENARIO),--all) </dev/null

actionlint:
	command -v actionlint || micromamba create -qy -p "$(CURDIR)/.build/actionlint" -c conda-forge actionlint
	PATH="$$PATH:.build/actionlint/bin" actionlint docs/examples/pipelines/github.yml

bench: roots
	$(SANDBOX) build --slurm newest
	VERSIONS="$${VERSIONS:-24.11 newest}" $(PYTEST) -s tests/benchmarks

demo: .venv/ready
	$(WITH_VENV) tests/sandbox/rehearse $(SLURM) "$(CURDIR)/docs/examples/phoebe/demo.sh"

rehearsal: .venv/ready
	$(WITH_VENV) tests/sandbox/rehearse $(SLURM)

docs: .venv/ready
	$(BIN)/python -m docs.generate

build: .venv/ready
	$(BIN)/ansible-galaxy collection build --force --output-path .build </dev/null

clean:
	rm -rf .venv .build

roots: .venv/ready
	$(SANDBOX) build

chromium:
	command -v chromium || { apt-get update -q && apt-get install -qy --no-install-recommends chromium fonts-dejavu-core; }

.venv/ready: tests/requirements.txt requirements.txt
	command -v git || { apt-get update -q && apt-get install -qy git; }
	$(PYTHON) -m venv .venv || { apt-get update -q && apt-get install -qy python3-venv && $(PYTHON) -m venv .venv; }
	$(BIN)/pip install --quiet -r tests/requirements.txt
	touch $@
