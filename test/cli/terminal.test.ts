import { execFileSync, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { startDev, until } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

function piping(input, line: string, ...words: string[]) {
  const { child, ended } = dev.start(line, ...words);
  child.stdin.on("error", () => {}).end(input);
  return ended;
}

/** Types a command in a real terminal of 30 by 100, which `script` makes. Afterwards it shows the terminal's modes. */
function inTerminal(line: string) {
  const session = `tty >tty; stty rows 30 cols 100; ${dev.command} ${line}; echo "status=$?"; stty -a`;
  const env = { ...dev.env, SHELL: "/bin/sh", TERM: "xterm-256color" };
  const child = spawn("script", ["-qefc", session, "/dev/null"], { cwd: dev.folder, env });
  let screen = "";
  child.stdout.on("data", (text) => {
    screen += text;
  });
  const stty = (...words: string[]) => {
    const device = readFileSync(join(dev.folder, "tty"), "utf8").trim();
    return execFileSync("stty", ["-F", device, ...words], { encoding: "utf8" });
  };
  return {
    stty,
    type: (keys: string) => child.stdin.write(keys),
    shows: (text: string) => until(() => screen.includes(text)),
    ended: once(child, "close").then(() => screen),
  };
}

async function useShell(line: string) {
  const terminal = inTerminal(`${line} bash --norc`);
  await terminal.shows("bash-");
  await until(() => terminal.stty("-a").includes("-opost"));
  terminal.type('echo "$TERM $(stty size) $HEDDLE_INDEX."\r');
  await terminal.shows("xterm-256color 30 100 0.");

  terminal.type('until [ "$(stty size)" = "41 123" ]; do sleep 0.1; done; echo resi""zed\r');
  terminal.stty("rows", "41", "cols", "123");
  await terminal.shows("resized");

  terminal.type(`sh -c 'echo asl""eep; exec sleep 600'\r`);
  await terminal.shows("asleep");
  terminal.type("\x03");
  await terminal.shows("^C");
  terminal.type('echo "interrupted $?"; exit 7\r');
  const screen = await terminal.ended;
  expect(screen).toContain("interrupted 130");
  expect(screen).toMatch(/status=7.*\sopost.*\sicanon/s);
}

describe("heddle run", () => {
  test("gives each container all of its piped input, also through /dev/stdin", async () => {
    const bytes = randomBytes(3_000_000);
    const { stdout, status } = await piping(bytes, "run --count 2 --cpu 0.5 -- sha256sum /dev/stdin");
    expect([status, stdout]).toEqual([0, `${sha256(bytes)}  /dev/stdin\n`.repeat(2)]);
  });

  test("gives a retry the input again, and a rerun is refused", async () => {
    const script = 'cat; [ "$HEDDLE_ATTEMPT" = 2 ]';
    expect(await piping("a\n", "run --id again --retries 1 -- sh -c", script)).toMatchObject({
      status: 0,
      stdout: "a\na\n",
    });
    expect(await dev.heddle("rerun again")).toMatchObject({ status: 2, stderr: expect.stringContaining("not kept") });
  });

  test("ends with a command that leaves its input unread", async () => {
    expect(await piping("x\n".repeat(2_000_000), "run -- head -1")).toMatchObject({ status: 0, stdout: "x\n" });
  });

  test("gives a terminal, with its size, resizing and Ctrl-C", () => useShell("run -it --"));

  test("refuses -t without a terminal", async () => {
    expect(await dev.heddle("run -it -- bash")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("-t needs"),
    });
  });
});

describe("in a running container", () => {
  const server = `const held = Buffer.alloc(80 << 20, 1);
    require("net").createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket))
      .listen(process.env.HEDDLE_PORT_ECHO, "127.0.0.1", () => console.log(held.length));`;

  test("status shows the use so far", async () => {
    await dev.heddle("run -d --id box --memory 512Mi --ports echo -e COLOUR=teal --", process.execPath, "-e", server);
    const container = await until(async () =>
      (await dev.json("status box")).containers.find((each) => each.peakMemoryMiB >= 80),
    );
    expect(container).toMatchObject({ phase: "RUNNING", cpuSeconds: expect.toSatisfy((seconds) => seconds > 0) });
    expect(container.peakMemoryMiB).toBeLessThan(200);
    expect((await dev.heddle("status box")).stdout).toMatch(/RESERVED.*PEAK MEMORY.*Mi of 512Mi/s);
  });

  test("exec has its variables, and passes on input, both streams and the status", async () => {
    const ran = await piping("pipe d'or\n", "exec box -- sh -c", 'cat; echo "$COLOUR" >&2; exit 3 # hunter2');
    expect(ran).toEqual({ status: 3, stdout: "pipe d'or\n", stderr: "teal\n" });
    expect(await dev.heddle("exec box -- nonesuch")).toMatchObject({
      status: 127,
      stderr: expect.stringContaining("not found"),
    });
    expect(await dev.heddle("exec box --index 4 -- true")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("index 4"),
    });
  });

  test("exec gives a terminal", () => useShell("exec box -it --"));

  test("forward carries connections whole, as one event", async () => {
    const forward = dev.start("forward box echo");
    await until(() => forward.output.stdout.endsWith("\n"));
    const echo = async (bytes) =>
      sha256(await buffer(connect(Number(forward.output.stdout.split(":")[1]), "127.0.0.1").end(bytes)));
    const sent = [randomBytes(5_000_000), randomBytes(10)];
    expect(await Promise.all(sent.map(echo))).toEqual(sent.map(sha256));
    forward.child.kill();
    expect((await dev.heddle("forward box http")).stderr).toContain("has no port http; it has echo");

    const { stdout } = await dev.heddle("history box");
    expect(stdout.match(/connected to a port of box/g)).toHaveLength(1);
    expect(stdout).toMatch(/ran a command in box .*bash with a terminal in container/);
    expect((await dev.heddle("export")).stdout).toSatisfy(
      (log) => log.includes('"EXEC"') && !/hunter2|pipe d/.test(log),
    );
  });

  test("revoking a token cuts its session, and ends the command", async () => {
    const token = (await dev.heddle("token issue --user olga --role operator")).stdout.trim();
    const script = "trap 'touch hung-up; exit' HUP; echo in; sleep 600 & wait";
    const session = dev.start(`exec box --token ${token} -- sh -c`, script);
    await until(() => session.output.stdout === "in\n");
    await dev.heddle("token revoke --user olga");
    expect(await session.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("was cut") });
    await until(() => existsSync(join(dev.folder, "hung-up")));
  });

  test("the final figures are in the log, and usage adds them up", async () => {
    await dev.heddle("kill box");
    await dev.heddle("wait box");
    const [{ cpuSeconds, peakMemoryMiB }] = (await dev.json("status box")).containers;
    expect(peakMemoryMiB).toBeGreaterThanOrEqual(80);
    const [row] = (await dev.json("usage --measured")).rows;
    expect(row.measuredCpuHours * 3600).toSatisfy((seconds) => cpuSeconds > 0 && seconds >= cpuSeconds - 1e-6);
    expect(row.peakMemoryGiBHours).toSatisfy((hours) => hours > 0 && hours < row.memoryGiBHours);
  });
});

test("input goes on at the right byte after kill -9 of the gateway and the agent", async () => {
  const run = dev.start("run -- cat");
  run.child.stdin.write("before\n");
  await until(() => run.output.stdout === "before\n");
  await dev.crashAndRestart();
  run.child.stdin.end("after\n");
  expect(await run.ended).toMatchObject({ status: 0, stdout: "before\nafter\n" });
});
