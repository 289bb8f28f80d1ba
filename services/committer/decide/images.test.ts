import { expect, test } from "vitest";
import { noImages } from "../../core/images/support.js";
import { imageMisfit } from "../../core/placement/rules/image.js";
import { Bench, ofType, placement } from "../leader.fixture.js";

const [first, moved] = ["a", "b"].map((digit) => `sha256:${digit.repeat(64)}`);
const launch = { command: [], image: "example.org/app:1" };

function granted(request, nodes = ["n1"]) {
  const bench = new Bench();
  for (const node of new Set(nodes)) bench.join(node);
  bench.submit("job", [{ id: "r", launch, ...request }]);
  bench.place(placement("job", "r", nodes));
  return bench;
}

test("the first digest holds for the whole job, through a failover, whatever other nodes find", () => {
  const bench = granted({ count: 3 }, ["n1", "n2"]);
  const one = bench.heartbeat("n1", { reports: [{ type: "TagResolved", container: 1, digest: first }] });
  expect(one.events).toEqual([{ type: "ImagePinned", application: "job", image: launch.image, digest: first }]);
  expect(one.orders[0].images).toEqual([{ container: 1, digest: first }]);
  bench.failOver();
  const two = bench.heartbeat("n2", { reports: [{ type: "TagResolved", container: 2, digest: moved }] });
  expect(two.events).toEqual([]);
  expect(two.orders.flatMap(({ images }) => images)).toEqual([{ container: 2, digest: first }]);
  const { orders } = bench.place(placement("job", "r", ["n2"]));
  expect(orders.flatMap((each) => each.orders).at(-1)).toMatchObject({ container: 3, imageDigest: first });
});

test("a node neither sets nor learns the digest of another node's container", () => {
  const bench = granted({});
  bench.join("other");
  const reports = [{ type: "TagResolved", container: 1, digest: moved }];
  expect(bench.heartbeat("other", { reports }).events).toEqual([]);
  bench.heartbeat("n1", { reports: [{ type: "TagResolved", container: 1, digest: first }] });
  expect(bench.heartbeat("other", { reports }).orders.flatMap(({ images }) => images)).toEqual([]);
});

test("a pull does not count against the time limit", () => {
  const bench = granted({ timeLimitMs: 5_000 });
  bench.heartbeat("n1", { reports: [{ type: "PullStarted", container: 1 }] });
  expect(bench.pass(60_000).events).toEqual([]);
  bench.heartbeat("n1", { reports: [{ type: "ProcessStarted", container: 1, gpus: [], ports: [] }] });
  expect(bench.pass(4_999).events).toEqual([]);
  expect(bench.pass(1).events).toMatchObject([{ type: "ContainersStopped", reason: "TIME_LIMIT" }]);
});

test.each([{ retries: 3 }, { service: true }])("an image that cannot be had fails once, even with %j", (request) => {
  const ended = { type: "ProcessEnded", container: 1, reason: "FAILED", exitCode: null, message: "manifest unknown" };
  const eventsAfter = (retriable) => granted(request).heartbeat("n1", { reports: [{ ...ended, retriable }] }).events;
  expect(ofType(eventsAfter(true), "RetryScheduled")).toHaveLength(1);
  expect(ofType(eventsAfter(false), "ApplicationFinished")).toMatchObject([
    { outcome: "FAILED", message: expect.stringContaining("manifest unknown") },
  ]);
});

test.each([
  [noImages("runc"), [], 0, "lack runc to run images"],
  [{ lacks: "", gpus: false, mountFolders: [] }, [], 1_000, "lack a GPU with a CDI file"],
  [{ lacks: "", gpus: true, mountFolders: ["/data"] }, ["/data2"], 0, "lack an --allow-mount for its mounts"],
  [{ lacks: "", gpus: true, mountFolders: ["/data"] }, ["/data", "/data/sets"], 1_000, null],
])("a node with %j, for the mounts %j and %i of a GPU: %s", (support, sources, gpuMilli, text) => {
  expect(imageMisfit(support, { ...launch, mounts: sources.map((source) => ({ source })) }, { gpuMilli })).toBe(text);
});
