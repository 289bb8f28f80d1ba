import { type Topic, teamPrefix, topics } from "../bus.js";
import { allocatorsGroup } from "./options.js";

interface Rights {
  readonly write: readonly Topic[];
  readonly read: readonly Topic[];
  /** Topics of which it needs only the layout. */
  readonly describe?: readonly Topic[];
  readonly create?: readonly Topic[];
  readonly group?: string;
  /** It may use any group whose name starts so. */
  readonly groupPrefix?: string;
  /** Its operations on every team's topics. */
  readonly onTeams?: readonly string[];
}

const masterRights: Rights = { write: ["requests"], read: ["replies"] };

const roleRights: Record<string, Rights> = {
  master: masterRights,
  // All that a node writes is signed, and it cannot write where a sender is believed without a signature.
  node: { write: ["heartbeats", "forwarded", "starts"], read: ["assignments", "starts", "replies"] },
  allocator: { write: ["proposals"], read: ["events"], describe: ["requests"], group: allocatorsGroup },
  gateway: { write: ["requests", "admin"], read: ["replies", "events", "dead-letters"] },
  // It writes markers to requests, forwarded and heartbeats, and follows events while it stands by.
  committer: {
    write: ["events", "replies", "assignments", "dead-letters", "requests", "forwarded", "heartbeats"],
    read: ["requests", "forwarded", "admin", "heartbeats", "proposals", "events"],
    onTeams: ["Read", "Write", "DescribeConfigs"],
  },
  // Heddle's own readers need no group, but a stock consumer does.
  auditor: { write: [], read: ["events"], groupPrefix: "auditors" },
  operator: {
    write: ["admin"],
    read: topics,
    create: topics,
    onTeams: ["Read", "DescribeConfigs", "Create", "AlterConfigs"],
  },
};

/** For each role, the arguments of Kafka's kafka-acls.sh that grant what it needs: one list for each run. */
export function aclArguments(prefix: string): Map<string, string[][]> {
  return new Map(Object.entries(roleRights).map(([role, rights]) => [role, grants(`heddle-${role}`, prefix, rights)]));
}

/** A team is a master, on its own topics. */
export function teamAclArguments(prefix: string, team: string): string[][] {
  return grants(`heddle-team-${team}`, prefix + teamPrefix(team), masterRights);
}

function grants(user: string, prefix: string, rights: Rights): string[][] {
  const { write, read, describe = [], create = [], group, groupPrefix, onTeams = [] } = rights;
  const grant = (operations: readonly string[], kind: string, names: readonly string[]): string[][] => {
    if (operations.length === 0 || names.length === 0) return [];
    const what = operations.flatMap((operation) => ["--operation", operation]);
    const where = [...new Set(names)].flatMap((name) => [kind, prefix + name]);
    return [["--add", "--allow-principal", `User:${user}`, ...what, ...where]];
  };
  const prefixed = (run: string[]): string[] => [...run, "--resource-pattern-type", "prefixed"];
  return [
    ...grant(["Write"], "--topic", write),
    ...grant(["Read"], "--topic", read),
    ...grant(["Describe", "DescribeConfigs"], "--topic", [...write, ...read, ...describe]),
    ...grant(["Create", "AlterConfigs"], "--topic", create),
    ...grant(["Read"], "--group", group === undefined ? [] : [group]),
    ...grant(["Read"], "--group", groupPrefix === undefined ? [] : [groupPrefix]).map(prefixed),
    ...grant(onTeams, "--topic", [teamPrefix()]).map(prefixed),
  ];
}

/** Takes away what nodes had in release 0.1.0, which let each of them call as any user and give any node orders. */
export function withdrawnAclArguments(prefix: string): string[] {
  const where = ["requests", "assignments"].flatMap((topic) => ["--topic", prefix + topic]);
  return ["--remove", "--force", "--allow-principal", "User:heddle-node", "--operation", "Write", ...where];
}
