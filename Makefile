PYTHON ?= python3
EXTRAS ?= all,cluster,dev
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint pins.txt
INSTALLED := .venv/installed-$(EXTRAS)
CHECK := -I occ/services/machine.py
COMPOSE := docker compose --project-name occ --file docker/compose.yaml

.PHONY: demo up test lint install pins cluster cluster-down

demo: install
	$(BIN)/occ run demo

up: install
	$(BIN)/occ up

# Three processes keep two cores busy while some tests wait for services. A file's tests share its services.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

# pip installs torch, because its settings may point to a CPU build. uv installs the rest, much faster.
$(INSTALLED): pyproject.toml pins.txt
	@$(BIN)/python $(CHECK) 2>/dev/null || { $(PYTHON) $(CHECK) && $(PYTHON) -m venv --clear .venv; }
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(PIP) uv $(if $(findstring all,$(EXTRAS))$(findstring deep,$(EXTRAS))$(findstring text,$(EXTRAS)),torch)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint pins.txt --editable ".[$(EXTRAS)]"
	touch $@

# Keeps each pin that still fits. Delete a line of pins.txt to let that package move.
pins:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file pins.txt

cluster:
	$(PYTHON) -m occ.services.secrets docker/.env
	@# macOS keeps port 5000 for AirPlay.
	@[ `uname` != Darwin ] || grep -q OCC_MLFLOW_PORT docker/.env || echo OCC_MLFLOW_PORT=5001 >> docker/.env
	$(COMPOSE) build
	$(COMPOSE) up --detach --wait
	@echo "Airflow is at http://`$(COMPOSE) port api-server 8080` and MLflow at http://`$(COMPOSE) port mlflow 5000`."
	@echo "The user is admin, and the password is OCC_ADMIN_PASSWORD in docker/.env."

cluster-down:
	$(COMPOSE) down
