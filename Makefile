HEDDLE := node dist/cli/main.js
INSTALLED := node_modules/.package-lock.json

.PHONY: build demo dev cluster test lint generate release-schemas bench bench-yarn soak chaos upgrade-test record-release clean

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

lint: $(INSTALLED)
	@npm run --silent lint
	@npm run --silent typecheck
	@shellcheck .ci/run test/bench/yarn/run $$(find services infra examples test -name '*.sh' -not -path '*/node_modules/*')
	@node infra/generate.mjs --check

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
