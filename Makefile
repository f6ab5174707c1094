PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
BIN := .venv/bin

.PHONY: run test docs verifiers wheel benchmark

run: .venv/installed
	$(BIN)/python -m audit_jax.main --config=configs/quickstart.py

# Each test file stays on one worker, so that its fixtures are built once.
test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile

docs: .venv/installed
	$(BIN)/python docs/make_api.py > docs/api.md

verifiers: .verifiers/installed

# setuptools would carry into the wheel whatever an earlier build left in build/.
wheel:
	rm -rf build
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir=dist .

benchmark: .venv/installed-dev
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.extraction $(ARGS)

.venv/installed: requirements.txt setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

.verifiers/installed:
	@test -n "$(CONDA)" || { echo "This needs micromamba, mamba or conda. Install one, or give CONDA=PATH." >&2; exit 2; }
	rm -rf .verifiers
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/.verifiers" --override-channels --channel conda-forge \
		lean4=4.33.0 'katago=1.16.4=cpu*'
	touch $@
