import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "heddle-completion-"));
afterAll(() => rmSync(folder, { recursive: true }));
const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
writeFileSync(join(folder, "heddle"), `#!/bin/sh\nexec "${process.execPath}" "${main}" "$@"\n`, { mode: 0o755 });
writeFileSync(join(folder, "sweep.yaml"), "");

function offered(shell, program) {
  const env = { PATH: `${folder}:${process.env.PATH}`, HOME: folder };
  return execFileSync(shell, ["-c", program], { env, cwd: folder, encoding: "utf8" }).trim().split(/\s+/);
}

test.each([
  ["ver", ["verify"]],
  ["run --max-per-", ["--max-per-node", "--max-per-rack"]],
  ["run --relax ''", ["any", "rack", "never"]],
  ["token re", ["revoke"]],
  ["run -- --cp", [""]],
])("bash completes: heddle %s", (line, words) => {
  const program = `eval "$(heddle completion bash)"; COMP_WORDS=(heddle ${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
    $(complete -p heddle | cut -d' ' -f5); echo "\${COMPREPLY[@]}"`;
  expect(offered("bash", program)).toEqual(words);
});

test("fish completes flags, and otherwise files", () => {
  const program = "heddle completion fish | source; complete -C 'heddle submit --wa'; complete -C 'heddle submit swe'";
  expect(offered("fish", program)).toEqual(["--wait", "sweep.yaml"]);
});

test("zsh completes a command at a terminal's Tab", () => {
  const program = `zmodload zsh/zpty; zpty shell zsh -f
    zpty -w shell 'eval "$(heddle completion zsh)"; echo load$((1 + 1))'; zpty -r shell seen '*load2*'
    zpty -w shell $'heddle what-\\t\\C-aecho got$((1 + 1)) '; zpty -r shell seen '*got2*'$'\\n'; echo \${seen##*got2}`;
  expect(offered("zsh", program)).toEqual(["heddle", "what-if"]);
});
