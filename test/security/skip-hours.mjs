// Loaded into a service as a double of time: each SIGUSR2 moves its monotonic clock on by three hours.
const now = performance.now.bind(performance);
let skippedMs = 0;
performance.now = () => now() + skippedMs;
process.on("SIGUSR2", () => {
  skippedMs += 3 * 3_600_000;
});
