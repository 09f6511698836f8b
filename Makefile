PYTHON ?= python3
BIN := .venv/bin
# requirements.txt pins every version; each target installs just the part that it needs.
INSTALL := $(BIN)/uv pip install --quiet --python .venv --system-certs --compile-bytecode --constraint requirements.txt

.PHONY: demo install test test-slow test-browser test-fuzz test-production test-lowest lint check-infra chaos bench lock

demo: install
	$(BIN)/ebbtide demo

install: .venv/.installed

test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-slow: .venv/.dev
	$(BIN)/pytest -m slow --numprocesses 3 --dist loadfile

# Needs chromium on PATH.
test-browser: .venv/.dev
	$(BIN)/pytest -m browser tests/server

test-fuzz: .venv/.dev
	$(BIN)/pytest -m fuzz tests/server/test_schema.py

# Needs pgbouncer and haproxy.
test-production: .venv/.dev
	$(BIN)/pytest -m production --numprocesses 2 --dist loadfile tests/production

# The adapters against the oldest frameworks that their extras allow. All else keeps its pin, where they permit.
FRAMEWORKS := langgraph openai-agents pydantic-ai
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/python -c 'import sys, tomllib; extras = tomllib.load(sys.stdin.buffer)["project"]["optional-dependencies"]; \
		print(*(each.replace(">=", "==") for name in sys.argv[1:] for each in extras[name]), sep="\n")' \
		$(FRAMEWORKS) <pyproject.toml >.venv-lowest/lowest.txt
	grep -vE '^(langgraph|openai-agents|pydantic-ai|pydantic-graph|genai-prices|websockets)' requirements.txt >.venv-lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv-lowest --system-certs --constraint .venv-lowest/pins.txt \
		--editable . --requirements .venv-lowest/lowest.txt pytest hypothesis
	.venv-lowest/bin/pytest $(foreach name,$(subst -,_,$(FRAMEWORKS)),tests/integrations/test_$(name).py)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs micromamba on PATH. Nothing here builds an image or talks to a daemon or a cluster.
check-infra: .venv/infra-tools/bin/kustomize | $(BIN)/uv
	POSTGRES_PASSWORD=x QDRANT_API_KEY=x VALKEY_PASSWORD=x \
		.venv/infra-tools/bin/docker-compose --file infra/compose.yaml config --quiet
	.venv/infra-tools/bin/kustomize build infra/kubernetes --output .venv/infra-tools/kubernetes.yaml
	$(BIN)/uv tool run --quiet --python $(BIN)/python --system-certs kubernetes-validate==1.37.0 --strict .venv/infra-tools/kubernetes.yaml

.venv/infra-tools/bin/kustomize: | $(BIN)/uv
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv/infra-tools --channel conda-forge docker-compose=5 kustomize=5

# A scope's verbs in any order against a model, and then services killed under load. KILLS=0 leaves that out.
SEED ?= 1
OPERATIONS ?= 20000
KILLS ?= 200
chaos: .venv/.dev
	$(BIN)/python -m tests.stateful --seed $(SEED) --operations $(OPERATIONS)
	$(if $(filter 0,$(KILLS)),,$(BIN)/python -m tests.chaos --seed $(SEED) --kills $(KILLS))

# The peers pin other versions of shared libraries, so they get an environment of their own.
# ARGS=--help lists the parts and sizes.
bench: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-bench
	$(BIN)/uv pip install --quiet --python .venv-bench --system-certs --compile-bytecode \
		--editable . -r benchmarks/speed/requirements.txt
	.venv-bench/bin/python -m benchmarks.speed $(ARGS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file requirements.txt pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Ebbtide needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check 'uv>=0.13'

.venv/.installed: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed
