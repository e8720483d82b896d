# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
DATA ?= data

.PHONY: demo test test-services lint bench bench-detection

demo: .venv/with-base
	$(BIN)/streamnovelty demo

test: .venv/with-test
	$(BIN)/pytest

test-services: .venv/with-services
	$(BIN)/pytest tests/services

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed --plot docs/images/speed.png

bench-detection: .venv/with-bench
	$(BIN)/python -m benchmarks.detection --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(filter-out [base],[$*])"
	touch $@
