PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint docs install-check benchmarks gpu

demo: .venv/installed
	$(BIN)/earmask demo

test: lint
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/sphinx-build -q -W --keep-going -E -c docs . site

install-check:
	.ci/install-check $(PYTHON)

benchmarks: .venv/installed-dev
	$(BIN)/pip install -q --no-deps -r benchmarks/requirements.txt
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/side_by_side.py
	$(BIN)/python benchmarks/command_line.py
	$(BIN)/python benchmarks/functions.py

# Where the packages are there already, give their Python: make gpu GPU_PYTHON=python3
GPU_PYTHON ?= $(BIN)/python
GPU_OUT ?= gpu-results
gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),.venv/installed-dev)
	mkdir -p $(GPU_OUT)
	$(GPU_PYTHON) -c 'import torch; print(torch.cuda.get_device_name(), torch.__version__)' > $(GPU_OUT)/results.txt
	status=0; export PYTHONPATH=src:$$PYTHONPATH; \
	timeout 170 $(GPU_PYTHON) -m pytest -q tests/test_gpu.py >> $(GPU_OUT)/results.txt 2>&1 || status=1; \
	timeout 290 $(GPU_PYTHON) -m earmask bench --device cuda --budget 0.25 --overwrite -o $(GPU_OUT) \
		>> $(GPU_OUT)/results.txt 2>&1 || status=1; \
	cat $(GPU_OUT)/results.txt; exit $$status

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/installed
