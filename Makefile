PYTHON ?= python3
BIN := .venv/bin
# The folder with the public data sets. What needs a missing file is skipped.
DATA ?= ../shared/data
export ANHIB_STAN_DATA := $(abspath $(DATA))
# Two workers fill two cores, and BLAS's own threads then cost a tenth of the time.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test test-all lint format paper bench notebooks

demo: .venv/base
	$(BIN)/python -m anhib_stan demo

test: .venv/dev
	$(PYTEST) -m "not exhaustive"

test-all: .venv/dev
	$(PYTEST)
	$(MAKE) paper QUICK=1

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python .ci/format_stan.py --check

format: .venv/dev
	$(BIN)/ruff format
	$(BIN)/python .ci/format_stan.py

paper: .venv/dev
	$(BIN)/python -m paper --data "$(DATA)" $(if $(QUICK),--quick)

bench: .venv/bench
	$(BIN)/python -m benchmarks $(PARTS)

notebooks: .venv/dev
	PATH="$(abspath $(BIN)):$$PATH" jupyter execute --inplace notebooks/*.ipynb

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev .venv/bench: .venv/%: .venv/base
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@
