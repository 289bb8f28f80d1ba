import { applicationOf } from "../../core/evolve/applications.js";
import { requestOf } from "../../core/evolve/requests.js";
import type { Event } from "../../core/messages.generated.js";
import { jobOf } from "../../core/model/application-kinds.js";
import type { State } from "../../core/model/state.js";
import { isCurrent, versionsOf } from "../../core/model/versions.js";
import { searchText } from "./applications.js";

type Statement = [sql: string, ...values: unknown[]];

/**
 * Brings the rows of an application up to date after an event that has changed it. They keep only the latest values,
 * since the state of any earlier moment has those of then.
 */
export function changedRows(state: State, event: Event): Statement[] {
  switch (event.type) {
    case "ApplicationUpdated": {
      const application = applicationOf(state, event.application);
      const values = [event.queue, event.priority, searchText(application), JSON.stringify(application.settings)];
      const sql = "UPDATE applications SET queue = ?, priority = ?, searchText = ?, settings = ? WHERE key = ?";
      return [[sql, ...values, application.ordinal]];
    }
    case "RequestUpdated": {
      const { application, ordinal, spec } = requestOf(state, event);
      // Its first spec may be shared, so this one has a key that no first spec has.
      return [
        ["INSERT OR REPLACE INTO specs VALUES (?, ?)", -ordinal, JSON.stringify({ ...spec, id: "" })],
        ["UPDATE requests SET spec = ? WHERE application = ? AND key = ?", -ordinal, application.ordinal, ordinal],
      ];
    }
    case "RollStarted":
      return versionsOf(requestOf(state, event)).map((version) => [
        "UPDATE requests SET declaredId = ? WHERE application = ? AND key = ?",
        ...[isCurrent(version) ? event.service : null, version.application.ordinal, version.ordinal],
      ]);
    case "RequestsForgotten": {
      const application = applicationOf(state, event.application);
      if (jobOf(application) === null) return [];
      const sql =
        "UPDATE requests SET declaredId = NULL WHERE application = ? AND id IN (SELECT value FROM json_each(?))";
      return [[sql, application.ordinal, JSON.stringify(event.requests)]];
    }
    default:
      return [];
  }
}
