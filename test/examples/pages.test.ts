/** Types the commands of the README and the tour into one shell each, as their reader would. */
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));
const endMark = "\u001e";

// The program is built already, and `make test` is what runs this. `heddle dev` has a terminal of its own.
const prelude = `
shopt -s expand_aliases
exec </dev/null 2>&1
make() { [ "$1" = test ] || command make --no-print-directory -C "$ROOT" -o build "$@"; }
trap 'kill $dev; wait $dev' EXIT
`;
const inBackground = (command) => `${command} >dev.log & dev=$!
until grep -qs http:// dev.log || ! kill -0 $dev; do sleep 0.1; done; cat dev.log; kill -0 $dev`;

/** A command exits with 0 unless its comment says otherwise. A `text` block has lines that the commands before it print. */
function stepsOf(page) {
  const blocks = [...readFileSync(join(root, page), "utf8").matchAll(/^```(\w+)\n(.*?)\n```$/gms)];
  return blocks.flatMap(([, language, body], i) => {
    if (language !== "sh") return [];
    const commands = body.split(/(?<!\\)\n+/);
    const shown = blocks[i + 1]?.[1] === "text" ? blocks[i + 1][2].split("\n") : [];
    return { commands, shown };
  });
}

test.each(["README.md", "docs/tour.md"])("the commands of %s work as it says", async (page) => {
  const checkout = mkdtempSync(join(tmpdir(), "heddle-page-"));
  onTestFinished(() => rmSync(checkout, { recursive: true, force: true }));
  for (const name of ["dist", "examples"]) symlinkSync(join(root, name), join(checkout, name));
  const steps = stepsOf(page);
  const script = steps
    .flatMap(({ commands }) => commands)
    .map((command) => (/^heddle dev\b/.test(command) ? inBackground(command.replace(/ +#.*/, "")) : command))
    .map((command) => `${command}\necho "${endMark}$?${endMark}"`);
  const env = { PATH: process.env.PATH, HOME: checkout, ROOT: root, HEDDLE_PORT: "0", HEDDLE_PREEMPTION_WARNING: "3s" };
  const { stdout } = await promisify(execFile)("bash", ["-c", prelude + script.join("\n")], { cwd: checkout, env });

  const parts = stdout.split(endMark);
  expect(script.length).toBeGreaterThan(5);
  for (const { commands, shown } of steps) {
    const outputs = commands.map((command) => {
      const [output, status] = parts.splice(0, 2);
      expect(status, `${command}\n${output}`).toBe(/# exits with (\d+)/.exec(command)?.[1] ?? "0");
      return output;
    });
    // An ellipsis stands for what differs from run to run.
    for (const piece of shown.flatMap((line) => line.split("…"))) expect(outputs.join("")).toContain(piece);
  }
});
