import { masterOf } from "../application-kinds.js";
import type { Effects } from "../effects.js";
import type { Notice } from "../messages.generated.js";
import type { Application } from "../state.js";

export function notify(application: Application, notice: Notice, effects: Effects): void {
  application.lastNotice++;
  masterOf(application)?.outbox.push(notice);
  effects.notice?.(application, notice);
}

/** The last notice that cannot be had again. */
export function acknowledgedNotices(application: Application): number {
  return application.lastNotice - (masterOf(application)?.outbox.length ?? 0);
}
