import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { mayRunImages, startRegistry } from "../support/registry.mjs";
import { startDev } from "./dev.fixture.js";

it.runIf(mayRunImages)("heddle dev runs images, and offers GPUs, attributes and secrets", async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const { image, digest } = await registry.push("app:1", { config: ["--config.cmd=echo", "--config.cmd=own"] });
  const secrets = temporaryFolder({ [`${userInfo().username}/db`]: "s3cret" });
  chmodSync(secrets, 0o700);
  const dev = await startDev(
    ...`--gpu 2 --attribute ssd --secrets ${secrets} --insecure-registry ${registry.host}`.split(" "),
  );
  onTestFinished(() => dev.stop());

  const first = await dev.heddle(`run --id first -n 2 --image ${image}`);
  expect(first).toMatchObject({
    status: 0,
    stdout: "own\nown\n",
    stderr: expect.stringContaining("is pulling the image"),
  });
  const { stdout: history } = await dev.heddle("history --type ImagePinned");
  expect(history.split(digest)).toHaveLength(2);

  dev.write("input", "from here\n");
  const mounted = await dev.heddle(
    `run --image ${image} --mount .:/in:ro --where ssd --secret DB=db -- sh -c`,
    "cat /in/input; echo $DB",
  );
  expect(mounted).toMatchObject({ status: 0, stdout: "from here\ns3cret\n" });
  mkdirSync(join(dev.folder, "source"));
  dev.write("source/a", "uploaded\n");
  await dev.heddle(`run --id files --image ${image} --upload source --output b -- sh -c`, "cat a a >b");
  await dev.heddle("fetch files back");
  expect(readFileSync(join(dev.folder, "back/b"), "utf8")).toBe("uploaded\nuploaded\n");
  const gpus = await dev.heddle("run -n 2 --gang --gpu 1 -- sh -c", "echo $CUDA_VISIBLE_DEVICES");
  expect(gpus.stdout.trim().split("\n").sort()).toEqual(["0", "1"]);

  dev.write("job.yaml", `requests:\n  - {id: a, image: "${registry.host}/app:2", retries: 5}\n`);
  expect((await dev.heddle("submit job.yaml --id missing --wait")).stderr).toContain("manifest unknown");
  expect((await dev.json("status missing --all")).containers).toHaveLength(1);

  await dev.heddle(`run -d --id waiting --gpu 1 --image ${image}`);
  // The reason is known only once an allocator has looked at the request.
  const why = async () => (await dev.heddle("why waiting")).stdout;
  await expect.poll(why, { timeout: 90_000 }).toContain("a GPU with a CDI file");
});
