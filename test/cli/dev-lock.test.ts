import { expect, onTestFinished, test } from "vitest";
import { startDev } from "./dev.fixture.js";

test("of several `heddle dev` that start together on one folder, exactly one runs", async () => {
  const dev = await startDev();
  onTestFinished(() => dev.stop());
  const refused = { status: 2, stderr: expect.stringMatching(/another heddle dev \(process \d+\) is using/) };
  expect(await dev.restartTogether(3)).toMatchObject([refused, refused]);
  expect(await dev.heddle("run -- echo one")).toMatchObject({ status: 0, stdout: "one\n" });
});
