import { afterEach, expect, test, vi } from "vitest";
import { createConnection } from "./kafkajs.js";

afterEach(() => vi.useRealTimers());

test("a connection arms no timer while idle, and still sends a throttled request when its time comes", () => {
  vi.useFakeTimers();
  const { requestQueue } = createConnection({ host: "unused", port: 1, sasl: null, connectionTimeout: 1 });
  requestQueue.checkPendingRequests();
  expect(vi.getTimerCount()).toBe(0);

  const sendRequest = vi.fn();
  requestQueue.maybeThrottle(50);
  requestQueue.push({ entry: { correlationId: 1 }, expectResponse: true, sendRequest });
  expect(sendRequest).not.toHaveBeenCalled();
  vi.advanceTimersByTime(50);
  expect(sendRequest).toHaveBeenCalledOnce();
  expect(vi.getTimerCount()).toBe(0);
});
