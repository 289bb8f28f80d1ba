// A master that leaves each kind of call in a recorded log. It runs in a container, and is given the library's path.
const { Master } = await import(process.argv[2]);
const master = await Master.register();
const size = { cpuMilli: 100, memoryMiB: 32 };
const notices = master.notices()[Symbol.asyncIterator]();

async function next(type) {
  for (;;) {
    const { value } = await notices.next();
    if (value.type === type && value.role !== "main") return value;
  }
}

await master.ask({ id: "lease", size });
const [lease] = (await next("Granted")).containers;
await master.launch(lease.id, { command: ["sh", "-c", "exit 4"] });
await next("Ended");

await master.ask({ id: "spare", size, execution: "OPPORTUNISTIC", launch: { command: ["sleep", "600"] } });
const { container } = await next("Started");
await master.promote(container);
await next("ExecutionChanged");
await master.demote(container);
await master.release(container);

// More idle requests than an application keeps, so that the oldest are forgotten.
await master.ask(...Array.from({ length: 1_100 }, (_, i) => ({ id: `idle-${i}`, count: 0, size })));
await master.ask({ id: "never", size, where: "rack = nowhere" });
await master.adjust("never", +2);
await master.cancel("never");
await master.finish();
