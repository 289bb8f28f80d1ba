import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../core/errors.js";
import { codecs } from "./codecs.js";
import { fromJson } from "./from-json.js";
import { anyValue } from "./messages.fixture.js";

const call = (body) => ({ application: "a", user: "u", body });
const withRequest = (fields) => call({ type: "Allocate", attempt: 1, sequence: 1, requests: [{ id: "r", ...fields }] });

test("fills defaults, also inside a record whose default is {}", () => {
  expect(codecs.Call.fromJson(call({ type: "Register", nonce: "n", sentAtMs: 5 }))).toStrictEqual({
    application: "a",
    user: "u",
    groups: [],
    proxy: null,
    body: {
      type: "Register",
      nonce: "n",
      sentAtMs: 5,
      settings: expect.objectContaining({ name: "", queue: "default", priority: 0, tags: [] }),
      timeoutMs: 600_000,
    },
  });
  expect(fromJson("Request", { id: "r", size: { gpuMilli: 500 } })).toMatchObject({
    size: { cpuMilli: 1000, memoryMiB: 256, gpuMilli: 500, named: [] },
  });
});

test("no two values share a default", () => {
  expect(fromJson("Request", { id: "a" }).tags).not.toBe(fromJson("Request", { id: "b" }).tags);
});

test.each(["Call", "Reply", "AdminCall", "Heartbeat", "Assignments", "Proposal"])("a whole %s is kept", (name) => {
  const property = fc.property(anyValue(name), (value) => {
    expect(codecs[name].fromJson(value)).toStrictEqual(value);
  });
  fc.assert(property, { seed: 4 });
});

test("a hash is given in hexadecimal", () => {
  expect(fromJson("Hash", "aB".repeat(32))).toEqual(Buffer.alloc(32, 0xab));
  expect(() => fromJson("Hash", "xy".repeat(32))).toThrow("expected 64 hexadecimal digits");
});

test.each([
  [[], "expected an object, found a list"],
  [undefined, "expected an object, found nothing"],
  [{ application: "a" }, "user: is required"],
  [{ application: "a", usr: "u" }, 'unknown key "usr"; the keys of Call are: application, user,'],
  [JSON.parse('{"__proto__":{}}'), 'unknown key "__proto__"'],
  [call(null), "body: expected an object, found null"],
  [call({ attempt: 1 }), "body.type: expected one of Register, Submit, Allocate, KeepAlive, Finish, found nothing"],
  [call({ type: "Kill" }), "body.type: expected one of Register"],
  [withRequest({ type: "Request" }), 'body.requests[0]: unknown key "type"'],
  [withRequest({ count: "3" }), 'body.requests[0].count: expected a whole number, found "3"'],
  [withRequest({ count: 1.5 }), "count: expected a whole number, found 1.5"],
  [withRequest({ count: null }), "count: expected a whole number, found null"],
  [withRequest({ count: 2 ** 31 }), "count: expected a number from -2147483648 to 2147483647"],
  [withRequest({ timeLimitMs: 1e20 }), "timeLimitMs: expected a number from"],
  [withRequest({ service: "yes" }), "service: expected true or false"],
  [withRequest({ tags: "web" }), "tags: expected a list"],
  [withRequest({ execution: "guaranteed" }), "execution: expected one of GUARANTEED, OPPORTUNISTIC"],
  [withRequest({ launch: { command: ["sleep", 1] } }), "requests[0].launch.command[1]: expected a string, found 1"],
])("refuses %j", (json, cause) => {
  expect(() => codecs.Call.fromJson(json)).toThrow(InputError);
  expect(() => codecs.Call.fromJson(json)).toThrow(cause);
});

test("refuses a double that is not finite, and a tag that names another record", () => {
  expect(() => fromJson("Share", { percent: Number.NaN })).toThrow("percent: expected a number, found NaN");
  expect(() => fromJson("KeepAlive", { type: "Finish", attempt: 1 })).toThrow("type: expected KeepAlive");
});
