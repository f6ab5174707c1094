PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test wheel benchmark

run: .venv/installed
	$(BIN)/python -m audit_jax.main --config=configs/quickstart.py

# Each test file stays on one worker, so that its fixtures are built once.
test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/pytest -q --numprocesses=2 --dist=loadfile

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
