import kafkajs from "kafkajs";
import { until } from "../../infra/cluster/service.mjs";

/** Grants what the `--add` lines in a command's output say, and waits until the broker has it all. */
export async function applyPrintedAcls({ brokers, tls, sasl }, output: string) {
  const acl = output.match(/^\$KAFKA_ACLS --add .*/gm).flatMap(aclsOf);
  const admin = new kafkajs.Kafka({ brokers, ssl: tls, sasl, logLevel: 0, connectionTimeout: 30_000 }).admin();
  await admin.connect();
  try {
    await admin.createAcls({ acl });
    for (const filter of acl) {
      await until("an ACL to hold", async () => (await admin.describeAcls(filter)).resources.length > 0);
    }
  } finally {
    await admin.disconnect();
  }
}

/** The ACLs that kafka-acls.sh would make of one printed line. */
function aclsOf(line: string) {
  const values = (flag: string) => [...line.matchAll(new RegExp(` ${flag} (\\S+)`, "g"))].map((match) => match[1]);
  const [pattern = "literal"] = values("--resource-pattern-type");
  return ["topic", "group"].flatMap((kind) =>
    values(`--${kind}`).flatMap((resourceName) =>
      values("--operation").map((operation) => ({
        resourceType: kafkajs.AclResourceTypes[kind.toUpperCase()],
        resourceName,
        resourcePatternType: kafkajs.ResourcePatternTypes[pattern.toUpperCase()],
        principal: values("--allow-principal")[0],
        host: "*",
        operation: kafkajs.AclOperationTypes[operation.replace(/\B[A-Z]/g, "_$&").toUpperCase()],
        permissionType: kafkajs.AclPermissionTypes.ALLOW,
      })),
    ),
  );
}
