import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { temporaryFolder } from "../../services/node/folder.fixture.js";

const rulesFile = fileURLToPath(new URL("../../infra/monitoring/alerts.yml", import.meta.url));
const hasPromtool = process.env.CI === "true" || spawnSync("promtool", ["--version"]).status === 0;

const healthy = {
  'up{job="heddle",instance="a"}': 1,
  'heddle_ready{role="committer",instance="a"}': 1,
  'heddle_ready{role="gateway",instance="b"}': 1,
  'heddle_committer_leader{instance="a"}': 1,
  'heddle_committer_unwritten_batches{instance="a"}': 2,
  heddle_committer_input_lag_seconds: 0,
  heddle_allocator_partitions: 12,
  heddle_expiry_paused: 0,
  'heddle_nodes_by_state{state="LOST"}': 0,
  'heddle_queue_oldest_wait_seconds{queue="root.a",pool="default"}': 3600,
  heddle_prune_failures_total: 3,
  'heddle_dead_letters_total{topic="admin"}': 7,
};

/** What the series become after 20 healthy minutes, and the alerts that fire 12 minutes later. "stale" ends a series. */
const troubles = [
  [{}, []],
  [{ 'up{job="heddle",instance="a"}': 0 }, ["HeddleServiceDown"]],
  [{ 'heddle_ready{role="gateway",instance="b"}': 0 }, ["HeddleServiceNotReady"]],
  [{ 'heddle_ready{role="committer",instance="a"}': 0 }, ["HeddleServiceNotReady", "HeddleStoreStalled"]],
  [{ 'heddle_committer_leader{instance="a"}': 0 }, ["HeddleNoLeader"]],
  [{ 'heddle_committer_leader{instance="a"}': "stale" }, ["HeddleNoLeader"]],
  [{ heddle_allocator_partitions: "stale" }, ["HeddleNoAllocator"]],
  [{ heddle_committer_input_lag_seconds: 20 }, ["HeddleInputLag"]],
  [{ heddle_expiry_paused: 1 }, ["HeddleMostNodesSilent"]],
  [{ 'heddle_nodes_by_state{state="LOST"}': 1 }, ["HeddleNodesLost"]],
  [{ 'heddle_queue_oldest_wait_seconds{queue="root.a",pool="default"}': 90_000 }, ["HeddleLongWait"]],
  [{ heddle_prune_failures_total: 4 }, ["HeddlePruneFails"]],
  [{ 'heddle_dead_letters_total{topic="admin"}': 8 }, ["HeddleDeadLetters"]],
  [{ 'heddle_dead_letters_total{topic="requests"}': 1 }, ["HeddleDeadLetters"]],
];

test.runIf(hasPromtool).each(troubles)("with %j, promtool finds that %j fire", (changes, alerts) => {
  const input_series = Object.entries({ ...healthy, ...changes }).map(([series, later]) => ({
    series,
    values: `${series in healthy ? `${healthy[series]}+0x19` : "_x20"} ${later === "stale" ? later : `${later}+0x15`}`,
  }));
  const firing = {
    expr: 'group by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: "32m",
    exp_samples: alerts.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
  };
  const tests = { rule_files: [rulesFile], tests: [{ interval: "1m", input_series, promql_expr_test: [firing] }] };
  const file = join(temporaryFolder({ "test.yml": JSON.stringify(tests) }), "test.yml");
  expect(spawnSync("promtool", ["test", "rules", file], { encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
});

test("every alert is tried", () => {
  const names = parse(readFileSync(rulesFile, "utf8")).groups[0].rules.map(({ alert }) => alert);
  expect(new Set(troubles.flatMap(([, alerts]) => alerts))).toEqual(new Set(names));
});
