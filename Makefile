PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint browser-test server-test install-test weights constraints

demo: .venv/installed
	$(BIN)/nightfold demo

test: .venv/developing
	$(BIN)/pytest -q -n 2

# Needs chromium.
browser-test: .venv/developing
	$(BIN)/pytest -q -m browser

# Needs redis-server, PostgreSQL's programs and minio.
server-test: .venv/developing
	$(BIN)/pytest -q -m servers

install-test: .venv/developing
	$(BIN)/pytest -q -m install

# The Dagster folders install inside the package. mypy and import-linter cannot follow that, so they see a copy laid out so.
lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed && cp -r nightfold build/typed/
	cp -r assets pipelines resources sensors build/typed/nightfold/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache nightfold
	cd build/typed && PYTHONPATH=. ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# make weights DATA=folder
weights: .venv/developing
	$(BIN)/pip install -q -e ".[training]"
	MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000 OMP_NUM_THREADS=1 PYTHONHASHSEED=0 \
		$(BIN)/python training/train.py $(DATA)
	$(BIN)/python training/reranking.py

# Needs uv. Add UPGRADE=--upgrade to move to the newest releases.
constraints:
	uv pip compile -q pyproject.toml --extra dev --extra cluster --extra postgres --extra s3 --extra openai-agents --extra langgraph --extra pydantic-ai --no-header --no-annotate $(UPGRADE) -o constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/developing: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev,cluster,postgres,s3,openai-agents,langgraph,pydantic-ai]"
	touch $@ .venv/installed
