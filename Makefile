# Paths here are relative, so that the checkout's own may hold spaces.
PY = .venv/bin/python
INSTALL = $(PY) -m pip install --quiet --constraint constraints.txt --editable
NODE_PACKAGES = agents/orders-js/node_modules/.package-lock.json interop/node_modules/.package-lock.json
PORT = 8000

.PHONY: help demo test chaos interop bench lint postgres chromium aegra node

help: ## list these targets
	@awk -F ':.*## ' 'NF > 1 && /^[a-z]/ { printf "make %-9s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-runtime postgres ## serve the examples with sample data; PORT=8001 picks the port
	@exec $(PY) manage.py demo --port $(PORT)

test: .venv/has-dev postgres chromium ## run the tests; ARGS="-k refund" goes to pytest
	$(PY) -m pytest --numprocesses auto --maxprocesses 4 $(ARGS)

chaos: .venv/has-dev postgres ## crash real processes and check the outcome; ARGS="--help" says more
	$(PY) -m tests.chaos $(ARGS)

bench: .venv/has-dev postgres chromium aegra ## time it all; ARGS="decisions --scale 0.1" for less
	$(PY) -m benchmarks $(ARGS)

interop: .venv/has-dev postgres aegra $(NODE_PACKAGES) ## test against LangGraph.js and Aegra
	$(PY) -m pytest interop $(ARGS)

lint: .venv/has-dev postgres ## check style, types, imports and migrations
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	.venv/bin/lint-imports
	$(PY) manage.py makemigrations --check --dry-run

postgres: .venv/has-pip
chromium: .venv/has-dev
aegra node: .venv/has-pip
postgres chromium aegra node:
	@scripts/provide $@

%/node_modules/.package-lock.json: %/package-lock.json | node
	PATH="$$PWD/.venv/node/bin:$$PATH" npm ci --prefix $* --ignore-scripts --no-audit --no-fund

.venv/has-pip:
	@scripts/provide venv
	@touch $@

.venv/has-runtime: pyproject.toml constraints.txt .venv/has-pip
	$(INSTALL) .
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt .venv/has-pip
	$(INSTALL) '.[dev]'
	@touch $@ .venv/has-runtime
