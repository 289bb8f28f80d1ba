import { anyImage } from "../core/images/support.js";
import { readJobValue } from "../formats/job-file.js";
import { standInCommand } from "./stand-in.js";

/** n1, n2 and so on. */
export function nodesOf(count: number, cores: number) {
  const capacity = { cpuMilli: cores * 1000, memoryMiB: cores * 4096, gpuMilli: 0, named: [] };
  return Array.from({ length: count }, (_, index) => {
    const name = `n${index + 1}`;
    return {
      name,
      spec: {
        rack: "default",
        pool: "default",
        host: name,
        url: null,
        capacity,
        attributes: [],
        images: anyImage,
        lacksGateway: false,
      },
    };
  });
}

export function jobOf(count: number, durationMs: number | null, more = {}) {
  return readJobValue({ requests: [{ id: "work", count, command: standInCommand(durationMs), ...more }] });
}
