# Each target sets up what it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
DRIVERS := bigquery,databricks,mysql,redshift,snowflake,spark,trino

.PHONY: demo quick test oldest test-all servers conformance lint docs pictures bench

demo: .venv/demo
	$(BIN)/python examples/shop/load.py
	cd examples/shop && export PATH="$(CURDIR)/$(BIN):$$PATH" \
		&& troth ci --output target/report.html
	@echo "The report is examples/shop/target/report.html"

# The inner loop: the first case of each test that needs no server.
quick: .venv/dev
	$(BIN)/pytest -q -n auto --dist worksteal --ignore tests/conformance --ignore tests/manual \
		-m "first_case and not (hypothesis or slow or shared or real_server)"

test: .venv/dev
	$(BIN)/pytest -q -n auto $(ARGS)

# What depends most on DuckDB's release, on the oldest one that pyproject.toml allows.
oldest: .venv/dev
	$(BIN)/uv pip install -q --python $(BIN)/python --target .venv/oldest duckdb==1.5.0
	PYTHONPATH="$(CURDIR)/.venv/oldest" $(BIN)/pytest -q -n auto -m "not (server or slow or shared or real_server)" \
		tests/engines/files tests/engines/test_duckdb.py tests/sql/test_planner.py tests/comparing \
		tests/splitting/test_files.py tests/splitting/test_frames.py \
		--ignore tests/engines/files/test_excel.py

# Also the tests that start servers, build a wheel or start many processes.
test-all: .venv/all
	$(BIN)/pytest -q -n auto --dist loadgroup --no-loadscope-reorder -m "not shared and not real_server"

# What `test-all` needs beyond Python. It goes into ~/.cache/troth-tests.
servers: .venv/all
	set -e; for script in scripts/install/*.sh; do bash $$script; done

# The conformance suite on your own warehouse: make conformance SERVER=warehouse.yaml
conformance: .venv/all
	$(BIN)/python -m tests.conformance $(if $(SERVER),--server "$(SERVER)") $(ARGS)

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the generated reference pages.
docs: .venv/dev
	$(BIN)/python scripts/reference.py

# Takes the README's pictures again, in Chromium.
pictures: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m scripts.pictures

# troth against datacontract-cli and Soda Core. WORKLOADS chooses some.
bench: .venv/dev
	$(BIN)/python -m benchmarks.peers $(WORKLOADS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dbt,dlt,edit]"
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@

# With every driver. That is over a gigabyte, so uv installs it.
.venv/all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt uv
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[dev,$(DRIVERS)]"
	touch .venv/demo .venv/dev $@
