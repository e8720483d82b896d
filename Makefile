# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
DATA ?= data

.PHONY: demo test test-services test-lowest lint bench bench-detection

demo: .venv/with-base
	$(BIN)/streamnovelty demo

test: .venv/with-test
	$(BIN)/pytest

test-services: .venv/with-services
	$(BIN)/pytest tests/services

# The tests that lean most on other libraries. Its kernels are cached apart from the others.
LOWEST_TESTS ?= tests/connectors tests/schema tests/kernels tests/test_storage.py \
	tests/index/test_flat.py $(addprefix tests/detectors/test_,lof.py records.py river.py sklearn.py) \
	--deselect tests/connectors/cli/test_process.py \
	tests/services/test_kafka.py::test_the_message_key_can_be_the_key

test-lowest: .venv/lowest/constraints.txt
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/numba .venv/lowest/bin/pytest $(LOWEST_TESTS)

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

.venv/lowest/constraints.txt: pyproject.toml constraints.txt | $(BIN)/python
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '[a-z-]+>=[0-9.]+' pyproject.toml | grep -v setuptools | sed 's/>=/==/' > $@.draft
	grep -E '^(hypothesis|pytest)==' constraints.txt >> $@.draft
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $@.draft --editable ".[test]"
	mv $@.draft $@
