PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
JOBS ?= 4
# Otherwise each process compiles every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test servers pytest lint reference bench bench-lab

demo: .venv/has-checkfarm
	$(BIN)/checkfarm demo

test:
	$(MAKE) -j2 .venv/has-tools servers
	$(MAKE) -j2 lint pytest

servers: $(BIN)/pip
	$(BIN)/python -m infra.services install
	$(BIN)/python -m infra.browser

# Most tests wait on a device or a server, so more of them run than there are cores.
pytest: .venv/has-tools
	$(BIN)/pytest -n $(JOBS) --dist loadgroup

lint: .venv/has-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The generated pages and interface snapshots in docs/. It refuses a change that breaks a caller.
reference: .venv/has-tools
	$(BIN)/python -m infra.reference

# SIMILO names a folder that holds similo.jsonl, and SWIFT_APP a clone of an app: see docs/benchmarks.md.
bench: .venv/has-tools
	$(BIN)/python -m tests.benchmarks.changed_builds
	$(BIN)/python -m tests.benchmarks.changed_builds web 120
	$(BIN)/python -m tests.benchmarks.slow_screens
	$(BIN)/python -m tests.benchmarks.speed
	$(BIN)/python -m tests.benchmarks.pool
	$(BIN)/python -m tests.benchmarks.audits
	$(BIN)/python -m tests.benchmarks.selection
	$(if $(SWIFT_APP),$(BIN)/python -m tests.benchmarks.selection_history "$(SWIFT_APP)")
	$(BIN)/python -m tests.benchmarks.history_labels
	$(BIN)/python -m infra.services install
	$(BIN)/python -m tests.benchmarks.history_scale
	$(BIN)/python -m tests.benchmarks.pages
	$(BIN)/python -m tests.benchmarks.real_apps
	$(if $(SIMILO),$(BIN)/python -m tests.benchmarks.relocation "$(SIMILO)")
	$(MAKE) bench-lab

bench-lab: .venv/has-tools
	$(BIN)/python -m infra.services install
	$(BIN)/python -m tests.benchmarks.lab_makespan
	$(BIN)/python -m tests.benchmarks.lab_virtual
	$(BIN)/python -m tests.benchmarks.lab_fairness
	$(BIN)/python -m tests.benchmarks.lab_saturation
	$(BIN)/python -m tests.benchmarks.lab_scale
	$(BIN)/python -m tests.faults.run

.env:
	$(PYTHON) -m infra.services env

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "checkfarm needs Python 3.11 or newer. Install it, or pass PYTHON=path." >&2; exit 3; }
	$(PYTHON) -m venv .venv

.venv/has-checkfarm: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

# uv takes a tenth of pip's time. It reads none of pip's settings, so pip is there to fall back on.
.venv/has-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]' \
		|| $(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/has-checkfarm
