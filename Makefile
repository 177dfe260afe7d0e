PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Or every server that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
# Nothing here multiplies matrices, and idle threads of OpenBLAS spin in each process that a test starts.
export OPENBLAS_NUM_THREADS := 1

PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
QUICK := tests/stats tests/readers tests/logs tests/compare tests/test_settings.py \
	--ignore tests/compare/test_gate_under_mutation.py --ignore tests/compare/test_one_judge.py
# ClickHouse's own embedded build, which unlike the one on PyPI can listen for HTTP.
CHDB := @chdb/lib-linux-x64-gnu@26.7.3-stable.1
LIBCHDB ?= $(VENV)/clickhouse/libchdb.so
# On Linux, PyPI's torch brings several GB of CUDA. PyTorch's own index has the CPU build.
TORCH := $(shell grep '^torch==' constraints.txt)$(if $(filter Linux,$(shell uname -s)),+cpu)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

# Empty, pip takes the newest versions that pyproject.toml allows.
PINS ?= --constraint constraints.txt

.PHONY: run test test-quick test-clickhouse test-newest lint constraints

run: $(VENV)/run.stamp
	$(BIN)/streamlit run streamlit_app.py

test: $(VENV)/torch.stamp
	tools/install_test_programs.sh $(BIN)
	$(PYTEST) $(ARGS)

test-quick: $(VENV)/dev.stamp
	$(PYTEST) $(QUICK) $(ARGS)

test-clickhouse: $(VENV)/dev.stamp $(LIBCHDB)
	$(BIN)/python tools/clickhouse/with_server.py $(LIBCHDB) $(PYTEST) tests/store $(ARGS)

# In a new environment, since pip keeps any installed version that fits.
test-newest:
	rm -rf $(VENV)/newest
	$(MAKE) test VENV=$(VENV)/newest PINS=

# Pins for every platform and Python. Those that still fit stay, unless ARGS=--upgrade.
constraints: | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --extra torch --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command 'make constraints' --output-file constraints.txt $(ARGS)
	grep -Ev '^(nvidia-|cuda-|triton=)' constraints.txt >$(VENV)/pins && mv $(VENV)/pins constraints.txt

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/clickhouse/libchdb.so: | $(BIN)/python
	mkdir -p $(@D)
	cd $(@D) && tar --extract --gzip --file "$$(npm pack --loglevel error $(CHDB))" package/libchdb.so
	mv $(@D)/package/libchdb.so $@
	rm $(@D)/*.tgz

$(VENV)/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

$(VENV)/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet $(PINS) --editable '.[dev]'
	touch $@

# Pip's own sources come first, for a mirror that has the CPU build.
$(VENV)/torch.stamp: $(VENV)/dev.stamp
	$(BIN)/pip install --quiet --no-deps '$(TORCH)' 2>/dev/null \
		|| $(BIN)/pip install --quiet --no-deps --index-url $(TORCH_INDEX) '$(TORCH)'
	$(BIN)/pip install --quiet $(PINS) --editable '.[torch]'
	touch $@
