import type { Notice } from "../messages.generated.js";
import { masterOf } from "../model/application-kinds.js";
import type { Application } from "../model/applications.js";
import type { Effects } from "./effects.js";

export function notify(application: Application, notice: Notice, effects: Effects): void {
  application.lastNotice++;
  masterOf(application)?.outbox.push(notice);
  effects.notice?.(application, notice);
}

/** The last notice that cannot be had again. */
export function acknowledgedNotices(application: Application): number {
  return application.lastNotice - (masterOf(application)?.outbox.length ?? 0);
}
