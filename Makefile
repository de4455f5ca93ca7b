PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install

.PHONY: demo test lint fix bench

demo: .venv/.hetvec
	$(BIN)/hetvec demo $(ARGS)

test: .venv/.dev
	@command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fix: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# One comparison, such as `make bench NAME=hgt`. benchmarks/README.md lists them.
bench: .venv/.bench
	$(BIN)/python -m benchmarks.$(or $(NAME),metapath2vec) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.hetvec: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[$*]"
	touch $@ .venv/.hetvec
