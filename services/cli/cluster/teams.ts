import type { Command } from "commander";
import type { TeamBindings } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { describeProblem } from "../../core/validation/index.js";
import { teamProblem } from "../../core/validation/teams.js";
import { teamPrefix } from "../../platform/bus/bus.js";
import { teamAclArguments } from "../../platform/bus/kafka/acls.js";
import { connectKafka } from "../../platform/bus/kafka/connect.js";
import { createTopics } from "../../platform/bus/kafka/create-topics.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { addKafkaFlags, type KafkaFlags, kafkaOptionsFromFlags } from "../flags/kafka.js";
import { example } from "../flags/options.js";
import { addRegistryFlag, type RegistryFlags, registerSchemas, registryFromFlags } from "../flags/registry.js";
import { commaList } from "../flags/values.js";
import { administerOnKafka } from "../store/admin-call.js";
import { printAcls, printTopics, warnOfReplication } from "../store/topic-report.js";
import { printJson, table } from "../terminal/output.js";
import { withCluster } from "./connection.js";

interface BindingFlags {
  readonly users: string;
  readonly groups?: string;
  readonly queues: string;
}

export function declare(command: Command): void {
  withClusterFlags(command.option("--json", "print JSON"))
    .addHelpText("after", example("heddle teams"))
    .action((_flags, invoked) => listTeams(flagsOf(invoked)));

  addRegistryFlag(addKafkaFlags(withBindings(command.command("add"))))
    .description("make a team's topics and print their ACLs; it takes an operator's Kafka user")
    .addHelpText("after", example("heddle teams add ml --users ann,bob --queues research --brokers kafka:9092"))
    .action(add);

  withClusterFlags(withBindings(command.command("set")))
    .description("replace the users, groups and queues that a team may name")
    .addHelpText("after", example("heddle teams set ml --users ann --queues research"))
    .action((name, _flags, invoked) => set(name, flagsOf(invoked)));

  withClusterFlags(command.command("remove").argument("<team>", "its name"))
    .description("stop reading and writing a team's topics; its jobs run on")
    .addHelpText("after", example("heddle teams remove ml"))
    .action((name, _flags, invoked) => remove(name, flagsOf(invoked)));
}

function withBindings(command: Command): Command {
  return command
    .argument("<team>", "its name")
    .requiredOption("--users <names>", "whom it may call as, joined by commas")
    .option("--groups <names>", "the groups that it may claim for them")
    .requiredOption("--queues <paths>", "where it may run work; each covers the queues below it");
}

function bindingsOf({ users, groups, queues }: BindingFlags): TeamBindings {
  return { users: commaList(users), groups: commaList(groups), queues: commaList(queues) };
}

async function listTeams(flags: ClusterFlags & { json?: boolean }): Promise<void> {
  const { teams } = await withCluster(flags, ({ client }) => client.teams());
  if (flags.json) return printJson({ teams });
  const rows = teams.map(({ name, users, groups, queues }) => [name, users.join(), groups.join(), queues.join()]);
  console.log(table(["TEAM", "USERS", "GROUPS", "QUEUES"], rows));
}

/** Each step keeps what it finds, so a run that failed part of the way can be repeated. */
async function add(name: string, flags: BindingFlags & KafkaFlags & RegistryFlags): Promise<void> {
  const team = { name, ...bindingsOf(flags) };
  const problem = teamProblem(team);
  if (problem !== null) throw new InputError(describeProblem(problem));
  const kafka = await kafkaOptionsFromFlags(flags);
  const registry = registryFromFlags(flags);
  // With a wrong prefix this fails before any topic is made.
  await (await connectKafka(kafka)).close();

  const reports = await createTopics({ ...kafka, team: name });
  const topics = await connectKafka({ ...kafka, team: name });
  const range = topics.offsetRange({ topic: "requests", partition: 0 });
  const [bus, { end }] = await Promise.all([topics.identity(), range]).finally(() => topics.close());
  await administerOnKafka(kafka, { type: "SetTeam", team, bus, from: end });

  printTopics(reports);
  if (registry !== null) await registerSchemas(registry, kafka.prefix + teamPrefix(name));
  console.log(`\nThe team's programs take the topic prefix ${kafka.prefix}${teamPrefix(name)}`);
  printAcls(new Map([[`team ${name}`, teamAclArguments(kafka.prefix, name)]]));
  warnOfReplication(reports);
}

async function set(name: string, flags: BindingFlags & ClusterFlags): Promise<void> {
  await withCluster(flags, ({ client }) => client.setTeam(name, bindingsOf(flags)));
  console.log(`changed team ${name}`);
}

async function remove(name: string, flags: ClusterFlags): Promise<void> {
  await withCluster(flags, ({ client }) => client.removeTeam(name));
  console.log(`removed team ${name}; its topics and ACLs are yours to delete`);
}
