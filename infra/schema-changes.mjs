// Compares today's schemas with those of a release. Each is `{ named, fingerprints }`, as generate.mjs reads them.

/** The committer tells a peer's release by the schema of what it sends, and answers in that release's schema. */
const answeredBy = { Call: "Reply", AdminCall: "Reply", Heartbeat: "Assignments" };
const writtenForOlderReaders = Object.values(answeredBy);

const isUnion = Array.isArray;
const branchesOf = (schema) => (isUnion(schema) ? schema : [schema]);
const nameOf = (schema) => (isUnion(schema) ? `[${schema.map(nameOf)}]` : (schema.name ?? schema.type ?? schema));
const fieldOf = (record, name) => record.fields.find((field) => field.name === name);
const promotions = new Set(["int long", "int double", "long double"]);

/**
 * The differences between two versions of a type. `path` names the fields from that type down, and `at` the nearest
 * named type and field.
 */
function* differences(release, today, oldType, newType, path = [], at = nameOf(newType)) {
  const before = release.named.get(oldType) ?? oldType;
  const now = today.named.get(newType) ?? newType;
  const found = (kind, more) => ({ kind, path, at, before, now, ...more });
  if (isUnion(now)) {
    const oldBranches = branchesOf(before);
    for (const old of oldBranches) {
      const kept = now.find((branch) => nameOf(branch) === nameOf(old));
      if (kept === undefined) yield found("removed", { name: nameOf(old) });
      else yield* differences(release, today, old, kept, path, at);
    }
    for (const name of now.map(nameOf)) {
      if (!oldBranches.some((old) => nameOf(old) === name)) yield found("newBranch", { name });
    }
  } else if (nameOf(before) !== nameOf(now) || before.type !== now.type || before.size !== now.size) {
    yield found(promotions.has(`${before} ${now}`) ? "widened" : "retyped");
  } else if (now.type === "array") {
    yield* differences(release, today, before.items, now.items, path, at);
  } else if (now.type === "enum") {
    for (const name of before.symbols) if (!now.symbols.includes(name)) yield found("removed", { name, at: now.name });
    for (const name of now.symbols)
      if (!before.symbols.includes(name)) yield found("newSymbol", { name, at: now.name });
  } else if (now.type === "record") {
    for (const field of now.fields) {
      const old = fieldOf(before, field.name);
      const place = { path: [...path, field.name], at: `${now.name}.${field.name}` };
      if (old === undefined) yield found("newField", { field, ...place });
      else yield* differences(release, today, old.type, field.type, place.path, place.at);
    }
    for (const field of before.fields) {
      if (!fieldOf(now, field.name)) yield found("removedField", { field, at: `${now.name}.${field.name}` });
    }
  }
}

/** Why today's code could not read what the release wrote, if so. */
function readingFault({ kind, at, name, field, before, now }) {
  if (kind === "newField" && field.default === undefined) return `${at} is new, so it needs a default`;
  if (kind === "removed") return `${at} has lost ${name}`;
  if (kind === "retyped") return `${at} was ${nameOf(before)}, which cannot be read as ${nameOf(now)}`;
  return null;
}

/** Why today's code could not write a message that the release reads, if so. */
function writingFault(change, release, today) {
  const { kind, at, name, field, before, now } = change;
  if (kind === "removedField" && field.default === undefined) return `${at} is gone, and had no default`;
  if (kind === "widened") return `${at} was ${before}, which cannot hold every ${now}`;
  if (kind === "newSymbol" && !fallsBack(name, (symbol) => now.fallbacks?.[symbol], before.symbols)) {
    return `${name} is new, so ${at} needs "fallbacks": {"${name}": an older symbol}`;
  }
  if (kind === "newBranch") {
    let given = today.named.get(name)?.fields?.map((own) => own.name) ?? [];
    const next = (record) => {
      const fallback = today.named.get(record)?.fallback ?? {};
      given = [...given, ...Object.keys(fallback)];
      return fallback.type;
    };
    const target = fallsBack(name, next, branchesOf(before).map(nameOf));
    if (!target) return `${name} is new in ${at}, so it needs "fallback": {"type": an older record, and its fields}`;
    const lacking = release.named
      .get(target)
      .fields.find((old) => old.default === undefined && !given.includes(old.name));
    if (lacking) return `the fallback of ${name} gives no value for ${target}.${lacking.name}`;
  }
  return null;
}

/** Follows fallbacks from `name` to one of `known`. Undefined if they end elsewhere, or go round. */
function fallsBack(name, next, known) {
  const seen = new Set();
  for (let step = name; step !== undefined && !seen.has(step); step = next(step)) {
    if (known.includes(step)) return step;
    seen.add(step);
  }
  return undefined;
}

/** One line for each change that would cut off the release's programs, or make what it stored unreadable. */
export function breakingChanges(release, today) {
  const faults = Object.keys(release.fingerprints).flatMap((message) =>
    [...differences(release, today, message, message)].map(
      (change) =>
        readingFault(change) ??
        (writtenForOlderReaders.includes(message) ? writingFault(change, release, today) : null),
    ),
  );
  const changed = (message) => release.fingerprints[message]?.fingerprint !== today.fingerprints[message]?.fingerprint;
  for (const [sent, answer] of Object.entries(answeredBy)) {
    if (sent in release.fingerprints && changed(answer) && !changed(sent)) {
      faults.push(`${answer} has changed, so ${sent} must too, or its senders could not be told apart. Add a field.`);
    }
  }
  for (const { path } of orderGaps(release, today)) {
    const [ordered, asked] = ["StartOrder", "Request"].map((record) => fieldOf(today.named.get(record), path[0]));
    if (
      asked === undefined ||
      !branchesOf(asked.type)
        .map(nameOf)
        .includes(nameOf(branchesOf(ordered.type).at(-1)))
    ) {
      faults.push(
        `its agents cannot read ${path.join(".")} of a start order, and placement cannot tell who needs it. ` +
          `Take ${path[0]} from a field of Request with that name and type, or mark the new field "dispensable": true`,
      );
    }
  }
  return [...new Set(faults)].filter(Boolean).map((fault) => `against release ${release.version}: ${fault}`);
}

/** What a start order can say today that the release's agent cannot read. `OrderGap` in services/core describes each. */
export function orderGaps(release, today) {
  if (!release.named.has("StartOrder")) return [];
  return [...differences(release, today, "StartOrder", "StartOrder")].flatMap(({ kind, path, name, field }) => {
    if (kind === "newField" && !field.dispensable) return { path, default: whole(today, field.type, field.default) };
    if (kind === "newSymbol" || kind === "newBranch") return { path, unknown: name };
    return [];
  });
}

/** A default as it is decoded: a record's may leave out the fields that have defaults of their own. */
function whole(today, type, value) {
  const [first] = branchesOf(type);
  const schema = today.named.get(first) ?? first;
  if (schema.type === "array") return value.map((item) => whole(today, schema.items, item));
  if (schema.type !== "record") return value;
  const given = (field) => (field.name in value ? value[field.name] : field.default);
  return Object.fromEntries(schema.fields.map((field) => [field.name, whole(today, field.type, given(field))]));
}
