import { formatQueueFile } from "../platform/files/queue-writer.js";
import { readTextFile } from "../platform/files/text-file.js";
import { importCapacityScheduler } from "../platform/files/yarn/capacity-scheduler.js";

export async function printImport(path: string, json: boolean): Promise<void> {
  const { queues, shares, notCarried, notes } = importCapacityScheduler(await readTextFile(path), path);
  if (json) {
    console.log(JSON.stringify({ queues: shares, notCarried: notCarried.map(({ key }) => key), notes }, null, 2));
    return;
  }
  const remarks = [...notes];
  if (notCarried.length > 0) remarks.push("Not carried over:");
  for (const [reason, settings] of groupByReason(notCarried)) {
    remarks.push(`  ${reason}:`, ...settings.map(({ key, value }) => `    ${key} = ${value.trim()}`));
  }
  // A line break in a value would end the comment, and the rest would be read as YAML.
  const comments = remarks.map((remark) => `# ${remark.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ").trimEnd()}\n`);
  process.stdout.write([formatQueueFile(queues), comments.join("")].filter(Boolean).join("\n"));
  if (notCarried.length > 0) {
    const count = notCarried.length === 1 ? "1 setting was" : `${notCarried.length} settings were`;
    console.error(`${count} not carried over; see the comments at the end of the queue file.`);
  }
}

function groupByReason<T extends { reason: string }>(settings: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const setting of settings) {
    const group = groups.get(setting.reason) ?? [];
    group.push(setting);
    groups.set(setting.reason, group);
  }
  return groups;
}
