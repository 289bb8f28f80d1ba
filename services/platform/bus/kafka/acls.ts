import { type Topic, topics } from "../bus.js";
import { groups } from "./assignors.js";

interface Rights {
  readonly write: readonly Topic[];
  readonly read: readonly Topic[];
  /** Topics of which it needs only the layout. */
  readonly describe?: readonly Topic[];
  readonly create?: readonly Topic[];
  readonly group?: string;
}

const roleRights: Record<string, Rights> = {
  master: { write: ["requests"], read: ["replies"] },
  // All that a node writes is signed, and it cannot write where a sender is believed without a signature.
  node: { write: ["heartbeats", "forwarded", "starts"], read: ["assignments", "starts", "replies"] },
  allocator: { write: ["proposals"], read: ["events"], describe: ["requests"], group: groups.sharing },
  gateway: { write: ["requests", "admin"], read: ["replies", "events"] },
  // It writes markers to requests, forwarded and heartbeats, and follows events while it stands by.
  committer: {
    write: ["events", "replies", "assignments", "dead-letters", "requests", "forwarded", "heartbeats"],
    read: ["requests", "forwarded", "admin", "heartbeats", "proposals", "events"],
    group: groups.election,
  },
  operator: { write: ["admin"], read: topics, create: topics },
};

/** For each role, the arguments of Kafka's kafka-acls.sh that grant what it needs: one list for each run. */
export function aclArguments(prefix: string): Map<string, string[][]> {
  const byRole = new Map<string, string[][]>();
  for (const [role, { write, read, describe = [], create = [], group }] of Object.entries(roleRights)) {
    const grant = (operations: string[], kind: string, names: readonly string[]): string[][] => {
      if (names.length === 0) return [];
      const what = operations.flatMap((operation) => ["--operation", operation]);
      const where = [...new Set(names)].flatMap((name) => [kind, prefix + name]);
      return [["--add", "--allow-principal", `User:heddle-${role}`, ...what, ...where]];
    };
    byRole.set(role, [
      ...grant(["Write"], "--topic", write),
      ...grant(["Read"], "--topic", read),
      ...grant(["Describe", "DescribeConfigs"], "--topic", [...write, ...read, ...describe]),
      ...grant(["Create", "AlterConfigs"], "--topic", create),
      ...grant(["Read"], "--group", group === undefined ? [] : [group]),
    ]);
  }
  return byRole;
}

/** Takes away what nodes had in release 0.1.0, which let each of them call as any user and give any node orders. */
export function withdrawnAclArguments(prefix: string): string[] {
  const where = ["requests", "assignments"].flatMap((topic) => ["--topic", prefix + topic]);
  return ["--remove", "--force", "--allow-principal", "User:heddle-node", "--operation", "Write", ...where];
}
