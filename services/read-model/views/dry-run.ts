/** What `why` would say of a job if it were submitted now. */

import type { WhyView } from "../../api/types.js";
import { evolve } from "../../core/evolve/evolve.js";
import type { ApplicationOpened, Request } from "../../core/messages.generated.js";
import { sumOf } from "../../core/model/amounts.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { indexesOf } from "../../core/model/withholding.js";
import { takeCensus, whyNeverFits } from "../../core/placement/explain.js";
import { checkNode } from "../../core/placement/fit.js";
import { reservedOn, takenFrom } from "../../core/placement/held-room.js";
import { queueAccountOf } from "../../core/queues/accounts.js";
import { useOfGuarantee } from "../../core/queues/shares.js";
import type { Forecast } from "../../core/reservations/forecast.js";
import { limitInTheWay, whichServicesBlock, whyGangNeverFits } from "../../core/reservations/obstacles.js";
import { sizeOfTurn } from "../../core/reservations/precedence.js";
import { restoreState } from "../../core/snapshot/restore.js";
import { saveState } from "../../core/snapshot/save.js";
import { deferringField } from "../../core/validation/dependencies.js";
import { counted } from "../wording.js";
import { type Predictor, whyView } from "./why.js";

/** The job must have been admitted, and have its queue's defaults. It is added to a copy of the state. */
export function dryRunView(
  present: State,
  job: Pick<ApplicationOpened, "application" | "user" | "settings">,
  requests: readonly Request[],
  nowMs: number,
): WhyView {
  const state = restoreState(saveState(present));
  evolve(state, { type: "ApplicationOpened", ...job, nonce: "", timeoutMs: null, replyFormat: "", team: null }, {});
  evolve(state, { type: "RequestsAdded", application: job.application, requests }, {});
  const application = state.applications.get(job.application) as Application;
  const view = whyView(state, application, nowMs, {
    predict: (request, forecast) => predict(state, request, forecast),
  });
  const wanted = requests.reduce((sum, request) => sum + indexesOf(request).size, 0);
  const later = deferringField({ ...job.settings, rerunOf: "" })
    ? " once it begins, and this is as if it began now"
    : "";
  const summary = `${job.settings.name} would ask ${job.settings.queue} for ${counted(wanted, "container")}${later}; nothing was submitted`;
  return { ...view, summary, reasons: view.reasons.map((reason) => ({ ...reason, sinceAtMs: null })) };
}

function predict(state: State, request: LiveRequest, { fitNow }: Forecast): ReturnType<Predictor> {
  if (fitNow > 0) {
    const all = request.gang !== null || fitNow >= request.open;
    return {
      cause: "FITS",
      message: `${all ? request.open : `at least ${fitNow}`} of ${request.open} would start at once`,
    };
  }
  const never = whyNeverFits(state, request.spec) ?? whyGangNeverFits(state, firstOfGang(request));
  if (never !== null) return { cause: "NEVER_FITS", message: never };
  const limit = limitInTheWay(state, request);
  if (limit !== null) return { cause: "LIMIT", message: limit.text };
  if (request.opportunistic)
    return { cause: "FITS", message: "it would go to a node at once, and start in spare room" };
  const { text } = takeCensus(state, request.pool.name, (node) =>
    checkNode(state, request, node, takenFrom(node, request, reservedOn(state, node, request)), null),
  );
  const queue = queueAccountOf(request);
  const isOwed =
    queue.used.cpuMilli < request.pool.used.cpuMilli &&
    useOfGuarantee(state, queue, sumOf([queue.used, sizeOfTurn(request)])) <= 1;
  const parts = [
    whichServicesBlock(state, firstOfGang(request)),
    text,
    isOwed && "it is within its queue's guarantee, so preemption may start it sooner",
  ];
  return { cause: "NO_ROOM", message: parts.filter(Boolean).join("; ") };
}
