import { afterAll, describe, expect, test } from "vitest";
import { startDev, until } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());
const { heddle, start, json } = dev;
const run = "run --cpu 10m --memory 64Mi";
const lines = (text) => text.trimEnd().split("\n").sort();

describe.concurrent("heddle run", () => {
  test("prints each index, and exits with 0", async () => {
    const { status, stdout } = await heddle("run --count 4 -- sh -c", "echo $HEDDLE_INDEX");
    expect([status, lines(stdout)]).toEqual([0, ["0", "1", "2", "3"]]);
  });

  test("runs in the current folder, keeps the streams apart, and exits with the command's status", async () => {
    const result = await heddle(
      `${run} -q -e A=b sh -c`,
      'printf "$PWD $A $1"; echo oops >&2; exit 7',
      "sh",
      "--count",
    );
    expect(result).toMatchObject({
      status: 7,
      stdout: `${dev.folder} b --count`,
      stderr: expect.stringMatching(/^oops\n/),
    });
  });

  test("is named after the id that it is given, so that listings show it", async () => {
    await heddle(`${run} --id named -- true`);
    expect((await heddle("status named")).stdout).toContain("job named, user");
  });

  test("keeps the lines of several containers whole", async () => {
    const script = "for i in 1 2 3; do printf a$HEDDLE_INDEX; sleep 0.05; echo z$HEDDLE_INDEX; done";
    const { stdout } = await heddle(`${run} --count 2 --label -- sh -c`, script);
    expect(lines(stdout)).toEqual([...Array(3).fill("[0] a0z0"), ...Array(3).fill("[1] a1z1")]);
  });

  test("prints all the output of many containers once, whether it is short, long or slow", async () => {
    const script = "case $HEDDLE_INDEX in 38) seq 9000;; 39) sleep 1;; esac; printf out; echo err >&2";
    const { stdout, stderr } = await heddle(`${run} -q --count 40 --label -- sh -c`, script);
    const each = (text) => Array.from({ length: 40 }, (_, index) => `[${index}] ${text}`);
    const long = Array.from({ length: 9000 }, (_, index) => `[38] ${index + 1}`);
    expect([lines(stdout), lines(stderr)]).toEqual([[...each("out"), ...long].sort(), each("err").sort()]);
  });

  test("tells of a retry, and shows the output of each run", async () => {
    const result = await heddle(`${run} --retries 1 -- sh -c`, "echo $HEDDLE_ATTEMPT; test $HEDDLE_ATTEMPT = 2");
    expect(result).toMatchObject({ status: 0, stdout: "1\n2\n", stderr: expect.stringContaining("it runs again") });
  });

  test.each([
    [
      "OUT_OF_MEMORY",
      [
        `${run} --cpu 500m --`,
        process.execPath,
        "-e",
        "const kept = Buffer.alloc(4e8, 1); setInterval(() => kept, 99)",
      ],
    ],
    ["TIME_LIMIT", [`${run} --time-limit 200ms -- sleep 600`]],
    ["no-such-program", [`${run} -- no-such-program`]],
  ])("reports %s", async (cause, words) => {
    const { status, stderr } = await heddle(...words);
    expect(stderr).toContain(cause);
    expect(status).not.toBe(0);
  });

  test("starts a gang", async () => {
    expect(lines((await heddle(`${run} --count 2 --gang -- printenv HEDDLE_GANG_RANK`)).stdout)).toEqual(["0", "1"]);
  });

  test("says at once that nothing could fit, and Ctrl-C kills the job", async () => {
    const running = start(`${run} --id unfit --where tape -- true`);
    await until(() => running.output.stderr.includes("no node could ever fit"));
    running.child.kill("SIGINT");
    expect((await running.ended).status).toBe(130);
    expect((await json("status unfit")).outcome).toBe("KILLED");
  });

  test("says why it waits", async () => {
    const running = start(`${run} --count 3 --max-per-node 1 -- sleep 600`);
    await until(() => /main: 1 of 3 wait/.test(running.output.stderr));
    running.child.kill("SIGTERM");
    expect((await running.ended).status).toBe(143);
  });

  test("kills the job when nobody reads its output any more", async () => {
    const running = start(`${run} --id piped -- sh -c`, "while echo y; do sleep 0.05; done");
    await until(() => running.output.stdout !== "");
    running.child.stdout.destroy();
    expect((await running.ended).status).toBe(141);
    expect((await json("status piped")).outcome).toBe("KILLED");
  });

  test.each([
    ["--memory 2", "--memory: "],
    ["--count 0", "--count"],
    ["--queue nowhere", "default"],
  ])("refuses %s with status 2", async (flags, cause) => {
    expect(await heddle(`run ${flags} -- true`)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
  });
});

// A strict request is rejected by a full node, and opportunistic work is displaced, so these run after the tests above.
describe("heddle run on an idle cluster", () => {
  test("reports what a strict request could not place", async () => {
    expect(await heddle(`${run} --count 3 --max-per-node 1 --algorithm strict -- true`)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("1 container rejected as COULD_NOT_PLACE_ON_NODE"),
    });
  });

  test("starts opportunistic containers", async () => {
    await heddle(`${run} --id spare --opportunistic -- true`);
    expect((await json("status spare")).containers).toMatchObject([
      { execution: "OPPORTUNISTIC", endReason: "COMPLETED" },
    ]);
  });
});

test("heddle run rides out kill -9 of the cluster, and loses and repeats no output", async () => {
  const running = start(`${run} -- sh -c`, "echo before; until test -e go; do sleep 0.05; done; echo after; exit 5");
  await until(() => running.output.stdout !== "");
  await dev.crashAndRestart();
  dev.write("go", "");
  expect(await running.ended).toMatchObject({ status: 5, stdout: "before\nafter\n" });
});
