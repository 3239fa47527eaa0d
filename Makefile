PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
PYTEST = $(BIN)/pytest -q --ignore tests/policy -n auto --dist loadgroup --maxprocesses 8 $(PYTEST_FLAGS)
# uv installs several times faster. It doesn't read pip's configuration, so behind a private index pip takes over.
install = $(PIP) install uv && $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e $(1) \
	|| $(PIP) install -c constraints.txt -e $(1)
INPUTS := pyproject.toml constraints.txt

.PHONY: demo inbox test test-slow lint faults week shops cluster bench studio installs constraints

demo: .venv/installed
	@$(BIN)/membrane demo

# The demo's web inbox, signed in by a one-time link.
inbox: .venv/installed
	@test -d membrane-demo || $(BIN)/membrane demo > /dev/null
	@env -u MEMBRANE_DATABASE_URL -u MEMBRANE_MODEL -u MEMBRANE_SERVER_URL $(BIN)/membrane serve --open --home membrane-demo

test: .venv/installed-dev
	$(BIN)/pytest -q tests/policy --cov $(PYTEST_FLAGS)
	$(PYTEST) -m 'not slow'

# The rest: all that needs Postgres, Dovecot, Chromium or another server, and the crashes.
test-slow: .venv/installed-dev
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The fault matrix, the state machine with each guard removed in turn, and the one of ordinary mistakes.
faults: .venv/installed-dev
	$(BIN)/python -m evals.faults
	$(BIN)/python -m evals.faults.guards
	$(BIN)/python -m evals.faults.mistakes

# 160 mails through the support desk, with a capable model's stored answers.
week: .venv/installed-dev
	$(BIN)/python -m evals.week

# Seven invented shops, each set up from its policy page, with stored answers and marks.
shops: .venv/installed-dev
	$(BIN)/python -m evals.shops

# Two Aegra instances, one of them killed midway. It needs Redis, and Python 3.12 on PATH or in AEGRA_PYTHON.
cluster: .venv/installed-dev
	$(BIN)/python -m evals.cluster

# All of these run, and then it fails if any figure is beyond its limit.
bench: .venv/installed-dev
	status=0; for name in bench queue_speed large_export import_waits earning; do \
		$(BIN)/python -m evals.$$name || status=1; \
	done; exit $$status

# LangGraph's development server, on MEMBRANE_HOME or else the demo's shop.
studio: .venv/installed-dev
	@test -n "$$MEMBRANE_HOME" || test -d membrane-demo || $(BIN)/membrane demo > /dev/null
	MEMBRANE_HOME="$${MEMBRANE_HOME:-membrane-demo}" $(BIN)/python -m membrane.server $(STUDIO_FLAGS)

# The wheel, and then the last commit, must each run the demo outside the checkout, with no extra.
# Then the install's size is held to three times LangChain's.
installs: .venv/installed
	set -e; out=$$(mktemp -d); trap 'rm -r "$$out"' EXIT; \
	$(PIP) wheel --no-deps --wheel-dir "$$out" .; \
	for source in "$$out"/*.whl "git+file://$(CURDIR)"; do \
		$(PYTHON) -m venv --clear "$$out/venv"; \
		"$$out/venv/bin/pip" install --quiet -c constraints.txt "$$source"; \
		(cd "$$out" && venv/bin/membrane demo && rm -r membrane-demo); \
	done
	$(BIN)/python -m evals.light

constraints: .venv/installed
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Membrane needs Python 3.11+. Try: make PYTHON=python3.12 …")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; false; }

# The demo shows the embedded judge's suggestions, and its returns page takes photos. `call` would split at the comma.
FOR_THE_DEMO := '.[embedded,photos]'
.venv/installed: $(INPUTS) | $(BIN)/python
	@echo "Installing into .venv."
	@$(call install,$(FOR_THE_DEMO))
	@touch $@

.venv/installed-dev: $(INPUTS) | $(BIN)/python
	@echo "Installing into .venv, with the tools for development."
	@$(call install,'.[dev]')
	@touch $@ .venv/installed
