import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createTopics } from "../../services/platform/bus/kafka/create-topics.js";
import { foreignClient } from "../bus/support.js";
import { startCluster, until } from "../support/cluster.js";
import { canRunPostgres, startPostgres } from "../support/postgres.js";
import { Load } from "./load.js";

describe.skipIf(!canRunPostgres())("a cluster on PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let cluster: Awaited<ReturnType<typeof startCluster>>;

  beforeAll(async () => {
    postgres = await startPostgres();
    cluster = await startCluster({ store: await postgres.createDatabase(), committers: 2, allocators: 1 });
  });

  afterAll(async () => {
    await cluster?.close().finally(() => postgres.dispose());
  });

  test("the standby takes over from a leader that stops, is killed or is paused, and all work happens once", async () => {
    const load = new Load(cluster);
    try {
      await load.start();
      for (const signal of ["SIGTERM", "SIGKILL"]) {
        const leader = await cluster.leader();
        await leader.kill(signal);
        await load.nextGrant();
        await leader.start();
      }
      const paused = await cluster.leader();
      paused.pause();
      expect(await cluster.leader()).not.toBe(paused);
      await load.nextGrant();
      paused.resume();
      await until("the old leader to step down", async () => (await paused.metric("heddle_committer_leader")) === 0);
      await load.nextGrant();
      expect((await load.settle()).jobs).toBeGreaterThan(0);
    } finally {
      await load.close();
    }
  });

  test("a recreated input topic stops the committers, which name the command that lets them go on", async () => {
    const { brokers, prefix, store, kafkaFlags } = cluster;
    const committers = cluster.all("committer");
    for (const committer of committers) committer.expectsExit = true;
    const admin = await foreignClient("admin", cluster);
    await admin.deleteTopics({ topics: [`${prefix}admin`] });
    await until("the topic to go", async () => !(await admin.listTopics()).includes(`${prefix}admin`));
    await createTopics({ brokers, prefix });
    for (const committer of committers) {
      expect(await committer.exited).toBe(1);
      expect(committer.log()).toContain("heddle adopt-topics");
    }

    const adopted = await cluster.heddle(["adopt-topics", "--yes", "--store", store, ...kafkaFlags]);
    expect(adopted).toMatchObject({ status: 0, stdout: expect.stringContaining("Adopted") });
    await committers[0].start();
    await cluster.leader();
    expect(await cluster.heddle(["run", "--", "echo", "again"])).toMatchObject({ status: 0, stdout: "again\n" });
  });
});
