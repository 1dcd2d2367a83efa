PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH := $(shell sed -n 's/^torch==\([^ ]*\).*/\1/p' requirements.txt)

.PHONY: demo test test-ops lint install

demo: $(READY)
	$(BIN)/nextterm demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-ops: $(READY)
	$(BIN)/pytest -m ops

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

# The default build of torch brings several GB of CUDA, so a CPU build goes in first where one can be had.
$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-deps --no-index torch==$(TORCH)+cpu 2>/dev/null \
		|| $(BIN)/pip install -q --no-deps --retries 1 --index-url "$(TORCH_INDEX)" torch==$(TORCH)+cpu \
		|| echo "No CPU build of torch was found, so the default build is installed."
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	touch $@
