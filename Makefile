PYTHON ?= python3
BIN := .venv/bin
DEMOS := $(patsubst configs/%.yaml,%,$(wildcard configs/*/demo.yaml))

.PHONY: demo test lint bench

demo: .venv/installed
	@set -e; stamp=$$(date +%Y%m%d-%H%M%S); for recipe in $(DEMOS); do \
		run=checkpoints/demo-$$stamp/$${recipe%/demo}; \
		$(BIN)/python train.py $$recipe --out $$run; \
		$(BIN)/python evaluate.py $$run; \
	done

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python -m benchmarks.training_step
	$(BIN)/python -m benchmarks.som
	$(BIN)/python -m benchmarks.pairs

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
