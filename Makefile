# Each target sets up what it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test test-all lint docs

demo: .venv/demo
	$(BIN)/python examples/shop/load.py
	cd examples/shop && export PATH="$(CURDIR)/$(BIN):$$PATH" \
		&& troth ci --output target/report.html
	@echo "The report is examples/shop/target/report.html"

# The inner loop: no conformance suite.
quick: .venv/dev
	$(BIN)/pytest -q -n auto -m "not conformance and not slow and not shared"

test: .venv/dev
	$(BIN)/pytest -q -n auto

# Also the tests that build a wheel or start many processes.
test-all: .venv/dev
	$(BIN)/pytest -q -n auto -m "not shared"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the generated reference pages.
docs: .venv/dev
	$(BIN)/python scripts/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dbt]"
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@
