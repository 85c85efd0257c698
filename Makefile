PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
NOTEBOOKS ?= $(wildcard book/*.ipynb)

.PHONY: book test lint refresh

book: $(READY)
	$(BIN)/jupyter-book build . --warningiserror --keep-going

# One BLAS thread for each worker: the workers already fill the cores.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

refresh: $(READY)
	$(BIN)/ruff format $(NOTEBOOKS)
	PATH="$(CURDIR)/$(BIN):$$PATH" OMP_NUM_THREADS=1 $(BIN)/jupyter nbconvert --to notebook --inplace \
		--execute --ExecutePreprocessor.record_timing=False --coalesce-streams $(NOTEBOOKS)

$(READY): requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
