#!/usr/bin/env bash
# The tests that start containers, on cgroup version 2.
set -eu
# Only the root cgroup may hold both the tests' processes and children with limits.
echo $$ >/sys/fs/cgroup/cgroup.procs
CI=true NO_COLOR=1 SLOWDOWN=5 node node_modules/vitest/vitest.mjs run --maxWorkers=1 --testTimeout=900000 --reporter=verbose \
  test/node/{sandbox,runtime,isolation,containers}.test.ts | cat
exit "${PIPESTATUS[0]}"
