/** The buttons that change an application, or run it again. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ApplicationView, RequestView, Submitted, Update } from "../../api/types.js";
import { formatDuration, parseDuration } from "../../formats/units.js";
import { runningCount, waitingCount } from "../../read-model/views/counts.js";
import { hrefTo } from "../address.js";
import { counted, number } from "../format.js";
import { type Context, mayChangeWorkOf } from "../page.js";
import { newNonce } from "./action.js";
import { optionsOf } from "./basics.js";
import { ask, type Question } from "./dialog.js";

type Asker = (context: Context, application: ApplicationView) => Question;

export function JobActions({ context, application }: { context: Context; application: ApplicationView }): VNode | null {
  const { user, kind, state } = application;
  if (!mayChangeWorkOf(context, user) || state === "STOPPING") return null;
  const button = (label: string, asker: Asker, look?: string): VNode => (
    <button key={label} type="button" class={look} onClick={() => ask(asker(context, application))}>
      {label}
    </button>
  );
  // A rerun would run under the caller's account, so it is not for operators.
  if (state === "FINISHED") return kind === "JOB" && context.identity.user === user ? button("Run again", rerun) : null;
  return (
    <>
      {button("Update", update)}
      {kind === "JOB" && (state === "HELD" ? button("Release", release) : button("Hold", hold))}
      {button("Kill", kill, "danger")}
    </>
  );
}

const kill: Asker = ({ api, reload }, application) => {
  const { id, name, user } = application;
  const [running, waiting] = [
    counted(runningCount(application), "running container"),
    number(waitingCount(application)),
  ];
  return {
    title: `Kill ${name}?`,
    body: <p>{`This ends ${running} of ${user} and drops ${waiting} waiting. It cannot be undone.`}</p>,
    action: "Kill",
    dangerous: true,
    run: () => api.post(["applications", id, "kill"]).then(reload),
  };
};

const hold: Asker = ({ api, reload }, { id, name }) => ({
  title: `Hold ${name}?`,
  body: <p>It starts no more containers until it is released. Those that run are left alone.</p>,
  action: "Hold",
  run: () => api.post(["applications", id, "hold"]).then(reload),
});

const release: Asker = ({ api, reload }, { id, name }) => ({
  title: `Release ${name}?`,
  body: <p>It starts containers again.</p>,
  action: "Release",
  run: () => api.post(["applications", id, "release"]).then(reload),
});

const rerun: Asker = ({ api }, { id, name, outcome }) => {
  const nonce = newNonce();
  return {
    title: `Run ${name} again?`,
    body: <RerunFields succeeded={outcome === "SUCCEEDED"} />,
    action: "Run again",
    run: async (fields) => {
      const query = {
        nonce,
        failed: fields.get("part") === "failed" ? "true" : null,
        indexes: fields.get("indexes")?.toString(),
      };
      const { application } = await api.post<Submitted>(["applications", id, "rerun"], {}, { query });
      location.hash = hrefTo(["applications", application]);
    },
  };
};

function RerunFields({ succeeded }: { succeeded: boolean }): VNode {
  const [part, setPart] = useState(succeeded ? "all" : "failed");
  const parts = [
    ["failed", "Only what did not succeed"],
    ["all", "All of it"],
    ["indexes", "Only some indexes"],
  ] as const;
  return (
    <>
      <p>It is submitted as a new job.</p>
      <label>
        What to run
        <select name="part" value={part} onChange={({ currentTarget }) => setPart(currentTarget.value)}>
          {optionsOf(parts.slice(succeeded ? 1 : 0))}
        </select>
      </label>
      {part === "indexes" && (
        <label>
          Indexes
          <input name="indexes" required placeholder="7,13-14" />
        </label>
      )}
    </>
  );
}

/** It sends only the fields that were changed, so as not to undo what someone else has changed meanwhile. */
const update: Asker = ({ api, reload }, application) => {
  const requests = application.kind === "JOB" ? application.requests.filter(({ service }) => !service?.superseded) : [];
  return {
    title: `Update ${application.name}`,
    body: <UpdateFields application={application} requests={requests} />,
    action: "Update",
    run: async (fields) => {
      const request = requests.find(({ id }) => id === fields.get("request"));
      const before = valuesOf(application, request);
      const changed = <T,>(name: keyof typeof before, read: (text: string) => T): T | undefined => {
        const text = String(fields.get(name) ?? "").trim();
        return text === before[name] ? undefined : read(text);
      };
      const [priority, queue] = [changed("priority", Number), changed("queue", String)];
      const ofRequest: Update = {
        count: changed("count", Number),
        maxRunning: changed("maxRunning", Number),
        timeLimitMs: changed("timeLimit", parseDuration),
      };
      const isGiven = (values: Update): boolean => Object.values(values).some((value) => value !== undefined);
      const send = async (values: Update): Promise<void> => {
        if (isGiven(values)) await api.post(["applications", application.id, "update"], values);
      };
      // One call is made or refused whole. But beside a request's name, a priority would be that request's.
      if (isGiven(ofRequest)) {
        await send({ ...ofRequest, queue, request: request?.id });
        await send({ priority }).catch(({ message }: Error) => {
          throw new Error(`all but the priority was changed: ${message}`);
        });
      } else {
        await send({ priority, queue });
      }
      reload();
    },
  };
};

type Values = Record<"priority" | "queue" | "count" | "maxRunning" | "timeLimit", string>;

function valuesOf({ priority, queue }: ApplicationView, request: RequestView | undefined): Values {
  const { count = "", maxRunning = null, timeLimitMs = null } = request?.spec ?? {};
  const timeLimit = timeLimitMs === null ? "" : formatDuration(timeLimitMs);
  return { priority: String(priority), queue, count: String(count), maxRunning: String(maxRunning ?? ""), timeLimit };
}

function UpdateFields({
  application,
  requests,
}: {
  application: ApplicationView;
  requests: readonly RequestView[];
}): VNode {
  const [request, setRequest] = useState(requests.find((each) => each.live + waitingCount(each) > 0) ?? requests[0]);
  const values = valuesOf(application, request);
  return (
    <>
      <div class="fields">
        <label>
          Priority
          <input name="priority" type="number" required defaultValue={values.priority} />
        </label>
        <label>
          Queue
          <input name="queue" required defaultValue={values.queue} />
        </label>
      </div>
      {request && (
        <label hidden={requests.length === 1}>
          Request
          <select
            name="request"
            value={request.id}
            onChange={({ currentTarget }) => setRequest(requests[currentTarget.selectedIndex])}
          >
            {optionsOf(requests.map(({ id }) => [id, id]))}
          </select>
        </label>
      )}
      {request && (
        <div key={request.id} class="fields">
          <label>
            Count
            <input name="count" type="number" min={0} required defaultValue={values.count} />
          </label>
          <label>
            Max running
            <input name="maxRunning" type="number" min={0} placeholder="No limit" defaultValue={values.maxRunning} />
          </label>
          <label>
            Time limit
            <input
              name="timeLimit"
              placeholder="Such as 4h"
              required={values.timeLimit !== ""}
              defaultValue={values.timeLimit}
            />
          </label>
        </div>
      )}
    </>
  );
}
