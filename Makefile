PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
READY := $(VENV)/.installed
TORCH := $(shell sed -n 's/^torch==//p' requirements.txt)

.PHONY: demo test test-ops lint install wheels cpu-torch

demo: $(READY)
	$(BIN)/nextterm demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-ops: $(READY)
	@.ci/missing-programs
	$(BIN)/pytest -m ops

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

wheels: $(READY)
	$(BIN)/python -m build --outdir "$(DIST)" .
	$(BIN)/pip wheel -q --no-deps --wheel-dir "$(DIST)" ./tools/gensim

$(READY): requirements.txt pyproject.toml
	$(MAKE) -s cpu-torch
	$(BIN)/pip install -q --no-compile -r requirements.txt
	@# pip would compile on one core, and the libraries' own tests too. A few of their files are not Python.
	@$(BIN)/python -m compileall -q -j0 -x '/tests?/' $(VENV)/lib >/dev/null 2>&1 || true
	$(BIN)/pip install -q --no-deps -e .
	touch $@

# The default build of torch brings several GB of CUDA. A CPU build goes in first: from TORCH_INDEX, if that
# names PyTorch's CPU index, or else from pip's find-links.
cpu-torch:
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-deps $(if $(TORCH_INDEX),--index-url "$(TORCH_INDEX)",--no-index) \
		torch==$(TORCH)+cpu 2>/dev/null || echo "No CPU build of torch is at hand, so the default one is used."
