PYTHON ?= python3
BIN := .venv/bin
# requirements.txt pins every version; each target installs just the part that it needs.
INSTALL := $(BIN)/uv pip install --quiet --python .venv --system-certs --compile-bytecode --constraint requirements.txt

.PHONY: demo install test test-browser test-fuzz lint chaos bench lock

demo: install
	$(BIN)/ebbtide demo

install: .venv/.installed

test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# Needs chromium on PATH.
test-browser: .venv/.dev
	$(BIN)/pytest -m browser tests/server

test-fuzz: .venv/.dev
	$(BIN)/pytest -m fuzz tests/server/test_schema.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos

# The peers pin other versions of shared libraries, so they get an environment of their own.
bench: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-bench
	$(BIN)/uv pip install --quiet --python .venv-bench --system-certs --compile-bytecode \
		--editable . -r benchmarks/speed/requirements.txt
	.venv-bench/bin/python -m benchmarks.speed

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
