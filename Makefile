PYTHON ?= python3
BASE ?= HEAD~1
NEW ?= HEAD
BIN := .venv/bin
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable

.PHONY: demo test test-slow docs lint bench bench-gpu gpu-bundle asv-check asv-record asv-compare asv-site release-check

demo: .venv/plain
	$(BIN)/projbench run

test: .venv/dev
	$(BIN)/python -m pytest -m "not slow"

test-slow: .venv/dev
	$(BIN)/python -m pytest -m slow

docs: .venv/dev
	$(BIN)/mkdocs build --strict --quiet

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	for name in harness scoring networks tsne cluster reports files; do $(BIN)/python -m bench.$$name || exit; done

bench-gpu: .venv/dev
	$(BIN)/python -m bench.gpu

gpu-bundle: .venv/dev
	$(BIN)/python -m bench.pack

asv-check: .venv/dev
	$(BIN)/asv check

asv-record: .venv/dev
	$(BIN)/python -m bench.track record $(NEW)

asv-compare: .venv/dev
	$(BIN)/python -m bench.track compare $(BASE) $(NEW)

asv-site: .venv/dev
	$(BIN)/asv publish

release-check: | $(filter .uv/%,$(UV))
	UV=$(UV) scripts/check_release.sh

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv

# uv finds or fetches the Python of .python-version. The seed is pip, for installing extras.
.venv/created: .python-version | $(filter .uv/%,$(UV))
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/plain: pyproject.toml constraints.txt .venv/created
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt .venv/created
	$(INSTALL) '.[dev]'
	touch $@ .venv/plain
