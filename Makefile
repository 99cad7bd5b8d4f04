PYTHON ?= python3
BIN := .venv/bin
DEMOS := $(filter-out stylegan/demo,$(patsubst configs/%.yaml,%,$(wildcard configs/*/demo.yaml)))

.PHONY: demo test test-gpu lint bench

demo: .venv/installed
	@set -e; runs=checkpoints/demo-$$(date +%Y%m%d-%H%M%S); for recipe in $(DEMOS); do \
		$(BIN)/python train.py $$recipe --out $$runs/$${recipe%/demo}; \
		$(BIN)/python evaluate.py $$runs/$${recipe%/demo}; \
	done; \
	$(BIN)/python evaluate.py stylegan/demo --out $$runs/stylegan; \
	$(BIN)/python train.py pix2pix/demo --model.l1_weight 10 --out $$runs/pix2pix-less-l1; \
	$(BIN)/perceptlab compare $$runs --out $$runs

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

test-gpu: .venv/installed
	FULL_SIZE_ON=$${FULL_SIZE_ON:-gpu} $(BIN)/python -m pytest -v --durations 10 tests/devices

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python -m benchmarks.training_step
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.synthesis
	$(BIN)/python -m benchmarks.grids
	$(BIN)/python -m benchmarks.som
	$(BIN)/python -m benchmarks.pairs

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
