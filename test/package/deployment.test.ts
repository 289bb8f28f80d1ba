// What can be checked of infra/ without a Docker engine or a running systemd.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { schedulerNodeOptions } from "../../infra/cluster/cluster.mjs";

const path = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const read = (name) => readFileSync(path(name), "utf8");
const variablesIn = (text) => text.match(/HEDDLE_[A-Z_]+/g);
const services = ["committer", "allocator", "gateway", "node"];
const unitOf = (service) => `infra/systemd/heddle-${service}.service`;
const compose = parse(read("infra/compose.yaml"), { merge: true });

test.for(["init", ...services])("heddle %s knows every variable that it is given", (service) => {
  const known = variablesIn(execFileSync(process.execPath, [path("dist/cli/main.js"), service, "--help"]).toString());
  const { command, environment } = compose.services[service];
  expect(command).toEqual([service]);
  const given = [...Object.keys(environment), ...(service === "init" ? [] : variablesIn(read(unitOf(service))))];
  expect(given.filter((name) => !known.includes(name))).toEqual([]);
});

test.for(["committer", "allocator"])("the %s's unit runs Node.js as the benchmarks do", (service) => {
  expect(read(unitOf(service))).toContain(`\nEnvironment=NODE_OPTIONS=${schedulerNodeOptions}\n`);
});

test("Docker Compose accepts the file", ({ skip }) => {
  const found = [["docker", "compose"], ["docker-compose"]].find(
    ([program, ...words]) => spawnSync(program, [...words, "version"]).status === 0,
  );
  skip(found === undefined, "Docker Compose is not installed");
  const [program, ...words] = [...found, "--file", path("infra/compose.yaml"), "config", "--quiet"];
  expect(spawnSync(program, words, { encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
});

test("systemd accepts the units", ({ skip }) => {
  const units = [...services, "containers"].map((service) => path(unitOf(service)));
  const { error, status, stderr } = spawnSync("systemd-analyze", ["verify", ...units], { encoding: "utf8" });
  skip(error?.code === "ENOENT", "systemd-analyze is not installed");
  const complaints = stderr.split("\n").filter((line) => /heddle-\w+\.service/.test(line));
  expect({ status, complaints }).toEqual({ status: 0, complaints: [] });
});

// An install does not read package-lock.json, and would otherwise take later versions that need a later Node.js.
test("the package bundles every dependency but the one that is compiled", () => {
  const { dependencies, bundleDependencies } = JSON.parse(read("package.json"));
  expect(Object.keys(dependencies).filter((name) => !bundleDependencies.includes(name))).toEqual(["better-sqlite3"]);
});
