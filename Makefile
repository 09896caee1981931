# Everything runs in .venv, which the first target that needs it sets up.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint

example: .venv/base
	$(BIN)/thorin-py compile examples/brussel.thorin -o out.ll
	$(BIN)/thorin-py run examples/brussel.thorin

test: .venv/test
	$(BIN)/python -m pytest -n auto

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q thorin
	touch $@

.venv/test .venv/lint: .venv/%: .venv/base
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
