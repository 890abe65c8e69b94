PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LISTINGS := $(wildcard samples/*.sass samples/*/*.sass)

.PHONY: demo test lint check baseline samples docs accuracy installs extension clean

demo: $(VENV)/.base  ## Set up, then estimate a sample
	$(BIN)/sassperf estimate samples/hgemm.sm_80.sass --arch sm_80 --warps 8

test: $(VENV)/.dev  ## Set up, then run the tests
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev  ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check: $(VENV)/.base  ## Fail if a listing in samples/ is slower than in the baseline
	$(BIN)/sassperf check $(LISTINGS) --baseline samples/baseline.json

baseline: $(VENV)/.base  ## Accept the listings in samples/ as they are, with today's figures
	$(BIN)/sassperf check $(LISTINGS) --baseline samples/baseline.json --update

samples: $(VENV)/.cuda  ## Compile every listing in samples/ again
	$(BIN)/python samples/regenerate.py

docs: $(VENV)/.base  ## Run the commands that README.md and docs/ quote, and paste in their output
	$(BIN)/python docs/refresh.py

accuracy: $(VENV)/.corpus  ## Score the whole corpus, and rewrite the tables and the plot of docs/accuracy.md
	$(BIN)/python -m corpus.score --write

installs: $(VENV)/.dev  ## Install from a wheel, an sdist and a git URL, and estimate a listing with each
	$(BIN)/python .ci/installs.py

extension:  ## Test the VS Code extension, and package it as editors/vscode/sassperf.vsix
	cd editors/vscode && npm ci --ignore-scripts --no-audit --no-fund && npm test && npm run package

clean:
	rm -rf $(VENV) build dist sassperf.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.%: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ $(VENV)/.base
