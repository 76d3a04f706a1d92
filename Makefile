PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test test-slow test-browser lint reference

run: install
	@$(BIN)/dpfair $(ARGS)

install: .venv/installed

# One process a core, each with one thread: idle BLAS threads spin, and would slow the others.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -m slow --ignore-glob='*/test_browser*' $(ARGS)

# A test that fails beside another is tried once more alone. A retrain gives way to every other program, so it runs alone.
test-browser: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m slow tests/test_browser*.py -k "not retrain" $(ARGS) \
		|| $(BIN)/pytest --last-failed -m slow tests/test_browser*.py -k "not retrain" $(ARGS)
	$(BIN)/pytest -m slow tests/test_browser*.py -k retrain $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: install
	$(BIN)/python scripts/build_reference.py $(ARGS)

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) dpfair/version.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -r requirements-dev.txt
	@touch $@
