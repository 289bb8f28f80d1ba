HEDDLE := node dist/cli/main.js
INSTALLED := node_modules/.package-lock.json
PYTHON ?= python3
VENV := .cache/python-client
PYTHON_FILES := clients/python examples/dask examples/python/functions.py test/bench/executor.py test/bench/tasks

.PHONY: build demo dev cluster test test-vm lint generate release-schemas bench bench-yarn bench-tasks soak chaos upgrade-test record-release clean
.PHONY: python-package python-lint python-test python-test-slow bench-python

build: $(INSTALLED)
	@npm run --silent build

$(INSTALLED): package-lock.json
	@npm ci --no-audit --no-fund >&2

demo: build
	@node examples/word-count/demo.mjs

dev: build
	@$(HEDDLE) dev

cluster: build
	@node infra/local-cluster.mjs

test: build
	@npx vitest run
	@$(MAKE) --no-print-directory python-test

test-vm: build
	@npx vitest run --config test/vm/vitest.config.ts $(ONLY)

lint: $(INSTALLED) python-lint
	@npm run --silent lint
	@npm run --silent typecheck
	@shellcheck .ci/run test/bench/yarn/run $$(find services infra examples test -name '*.sh' -not -path '*/node_modules/*')
	@node infra/generate.mjs --check

$(VENV)/ready: clients/python/requirements-dev.txt
	@$(PYTHON) -m venv --clear $(VENV)
	@$(VENV)/bin/pip install --quiet --no-compile --disable-pip-version-check --requirement $<
	@touch $@

# Without an index, this also shows that the pinned packages meet what the package and its extras require.
python-package: $(VENV)/ready
	@$(VENV)/bin/pip install --quiet --no-index --no-build-isolation './clients/python[dask,snakemake]'

python-lint: $(VENV)/ready
	@$(VENV)/bin/ruff check --no-cache --config clients/python/pyproject.toml $(PYTHON_FILES)
	@$(VENV)/bin/ruff format --no-cache --config clients/python/pyproject.toml --check $(PYTHON_FILES)
	@$(VENV)/bin/mypy --cache-dir $(VENV)/mypy --config-file clients/python/pyproject.toml clients/python/src

python-test: build python-package
	@$(VENV)/bin/python -m pytest clients/python

python-test-slow: build python-package
	@$(VENV)/bin/python -m pytest clients/python -m slow

bench-python: build python-package
	@$(VENV)/bin/python test/bench/executor.py

generate: $(INSTALLED)
	@node infra/generate.mjs
	@npm run --silent build
	@node infra/generate-file-schemas.mjs

release-schemas: generate
	@node infra/generate.mjs --release $$(node -p 'require("./package.json").version')

bench: build
	@node test/bench/speed/run.mjs

bench-yarn: build
	@node test/bench/speed/beside-yarn.mjs

.cache/hyperqueue/ready:
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check hyperqueue==0.27.0
	@touch $@

bench-tasks: build .cache/hyperqueue/ready
	@node test/bench/tasks/run.mjs

# The simulation is compiled apart from dist, with the services that it runs and the files that they read.
soak: $(INSTALLED)
	@npx tsc -p test/faults
	@ln -sf ../../schemas ../../package.json .cache/soak/
	@node .cache/soak/test/faults/soak.js

chaos: build
	@npx vitest run --config test/chaos/vitest.config.ts $(ONLY)

upgrade-test: build
	@npx vitest run --config test/releases/vitest.config.ts

record-release:
	@node test/releases/record.mjs $(COMMIT)

clean:
	rm -rf dist .cache
