// Fetches and builds what the tests would on their first run. It needs no package, so it can run beside `npm ci`.
import { fetchJars } from "../../infra/kafka/jars.mjs";
import { buildGo, installJava, installPython } from "../languages/toolchains.mjs";
import { installSeaweedFs } from "./s3.mjs";
import { fetchRegistry } from "./schema-registry.mjs";

for (const fill of [fetchJars, installJava, installPython, buildGo, installSeaweedFs, fetchRegistry]) await fill();
