import { limits } from "../limits.js";
import type { Attribute, Heartbeat, NodeSpec, Port, Report } from "../messages.generated.js";
import { attemptProblem } from "./call.js";
import { digestProblem, imageSupportProblem } from "./images.js";
import { portNameProblem } from "./launch.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem, setProblem } from "./problem.js";
import { nameOf, resourcesProblem } from "./resources.js";
import {
  containerProblem,
  idProblem,
  integerProblem,
  lengthProblem,
  lineProblem,
  patternProblem,
  prefixedNameProblem,
  urlProblem,
} from "./values.js";

/** The path is `name`, or starts with a field of the spec. */
export function nodeProblem(name: string, spec: NodeSpec): Problem | null {
  return at("name", idProblem(name)) ?? specProblem(spec);
}

export function heartbeatProblem(heartbeat: Heartbeat): Problem | null {
  const { digest, held } = heartbeat;
  return (
    at("node", idProblem(heartbeat.node)) ??
    at("incarnation", integerProblem(heartbeat.incarnation, 0)) ??
    at("applied", integerProblem(heartbeat.applied, 0)) ??
    at("acknowledged", integerProblem(heartbeat.acknowledged, 0)) ??
    at("reports", listProblem(heartbeat.reports, limits.reportsPerHeartbeat, reportProblem)) ??
    at("digest", digest === null ? null : integerProblem(digest, 0, 2 ** 32 - 1)) ??
    at("held", held === null ? null : setProblem(held, limits.count, containerProblem)) ??
    at("waiting", integerProblem(heartbeat.waiting, 0, limits.count))
  );
}

function specProblem({ rack, pool, host, url, capacity, attributes, images }: NodeSpec): Problem | null {
  return (
    at("rack", idProblem(rack)) ??
    at("pool", idProblem(pool)) ??
    at("host", patternProblem(host, limits.nameLength, /^[\w:[][\w.:%[\]-]*$/, "give a host name or an IP address")) ??
    at("url", url === null ? null : urlProblem(url)) ??
    at("images", imageSupportProblem(images)) ??
    at("capacity", resourcesProblem(capacity)) ??
    (capacity.gpuMilli % 1000 === 0 ? null : problem("a node has only whole GPUs", "capacity", "gpuMilli")) ??
    at("attributes", listProblem(attributes, limits.attributes, attributeProblem) ?? repeatProblem(attributes, nameOf))
  );
}

function attributeProblem({ name, value }: Attribute): Problem | null {
  if (name === "node" || name === "rack") return problem(`${quote(name)} is built in, and cannot be set here`, "name");
  return at("name", prefixedNameProblem(name)) ?? at("value", lineProblem(value, limits.attributeValueLength));
}

function reportProblem(report: Report): Problem | null {
  switch (report.type) {
    case "Described":
      return at("spec", specProblem(report.spec)) ?? at("version", lineProblem(report.version, limits.nameLength));
    case "ProcessStarted":
      return (
        at("container", containerProblem(report.container)) ??
        at("gpus", setProblem(report.gpus, limits.gpus, deviceProblem)) ??
        at("ports", listProblem(report.ports, limits.ports, portProblem))
      );
    case "ProcessEnded":
      return (
        at("container", containerProblem(report.container)) ??
        at("message", lengthProblem(report.message, limits.messageLength))
      );
    case "LocalStartTaken":
      return (
        at("container", containerProblem(report.container)) ??
        at("application", idProblem(report.application)) ??
        at("attempt", attemptProblem(report.attempt)) ??
        at("sequence", integerProblem(report.sequence, 1))
      );
    case "ProcessChecked":
      return (
        at("container", containerProblem(report.container)) ??
        at("problem", lengthProblem(report.problem ?? "", limits.messageLength))
      );
    case "LostProcessEnded":
      return at("container", containerProblem(report.container)) ?? at("application", idProblem(report.application));
    case "TagResolved":
      return at("container", containerProblem(report.container)) ?? at("digest", digestProblem(report.digest));
    case "PullStarted":
      return at("container", containerProblem(report.container));
    case "HealthChanged":
      return at("problem", lengthProblem(report.problem ?? "", limits.messageLength));
  }
}

function deviceProblem(device: number): Problem | null {
  return integerProblem(device, 0, limits.gpus - 1);
}

function portProblem({ name, port }: Port): Problem | null {
  return at("name", portNameProblem(name)) ?? at("port", integerProblem(port, 1, 65_535));
}
