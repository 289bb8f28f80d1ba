import type { VNode } from "preact";
import type { NodeView } from "../../api/types.js";
import { clock, counted } from "../format.js";
import type { Context } from "../page.js";
import { optionsOf } from "./basics.js";
import { ask } from "./dialog.js";

const deadlines = [
  ["", "Let them finish"],
  ["3600000", "End them in 1 hour"],
  ["600000", "End them in 10 minutes"],
  ["60000", "End them in 1 minute"],
  ["0", "End them now"],
] as const;

export function DrainButtons({ context, node }: { context: Context; node: NodeView }): VNode | null {
  const { api, at, identity, reload } = context;
  const { name, drain, state, containers } = node;
  if (identity.role !== "operator" || at !== undefined || (state === "LOST" && drain === null)) return null;
  const askForDeadline = (title: string, action: string, effect: string): void =>
    ask({
      title,
      body: (
        <>
          <p>
            {effect} It has {counted(containers, "container")}.
          </p>
          <label>
            Its containers
            <select name="deadlineMs">{optionsOf(deadlines)}</select>
          </label>
        </>
      ),
      action,
      run: (fields) => {
        const deadlineMs = fields.get("deadlineMs") ? Number(fields.get("deadlineMs")) : null;
        return api.post(["nodes", name, "drain"], { deadlineMs }).then(reload);
      },
    });
  const askToUndrain = (): void =>
    ask({
      title: `Undrain ${name}?`,
      body: <p>It gets work again.</p>,
      action: "Undrain",
      run: () => api.post(["nodes", name, "undrain"]).then(reload),
    });
  const button = (label: string, fullLabel: string, onClick: () => void): VNode => (
    <button type="button" aria-label={fullLabel} onClick={onClick}>
      {label}
    </button>
  );
  const deadline = drain?.deadlineAtMs
    ? `Its deadline is ${clock(drain.deadlineAtMs)}.`
    : "It drains without a deadline.";
  return (
    <div class="tools">
      {state === "DRAINING" &&
        button("Deadline", `Set a deadline for ${name}`, () =>
          askForDeadline(`Set a deadline for ${name}`, "Set", deadline),
        )}
      {drain === null
        ? button("Drain", `Drain ${name}`, () =>
            askForDeadline(`Drain ${name}?`, "Drain", "It gets nothing new until it is undrained."),
          )
        : button("Undrain", `Undrain ${name}`, askToUndrain)}
    </div>
  );
}
