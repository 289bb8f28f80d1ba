import type { State } from "../core/model/state.js";
import { HttpError } from "../http/http-error.js";
import type { Caller, MasterService } from "../master-protocol/master-service.js";
import type { ReadBarrier } from "./read-barrier.js";

/**
 * Lets only an application's owner through. The committer checks that too, but replies name no user: without this,
 * anyone could read an application's notices, or have their own refusal taken for the answer to its master's call.
 */
export function withOwnerCheck(next: MasterService, state: State, barrier: ReadBarrier): MasterService {
  const ownerOf = (id: string): string | null | undefined =>
    (state.applications.get(id) ?? state.tombstones.get(id))?.user;

  const requireOwner = async ({ application, user }: Caller): Promise<void> => {
    if (ownerOf(application) === user) return;
    await barrier.awaitLatest();
    const owner = ownerOf(application);
    if (owner === undefined) throw new HttpError("UNKNOWN_APPLICATION", `no application ${application} is open`);
    if (owner !== user) throw new HttpError("FORBIDDEN", `${application} is not an application of ${user}`);
  };
  const changing = async <T>(answer: Promise<T>): Promise<T> => {
    const result = await answer;
    barrier.noteWrite();
    return result;
  };

  return {
    // Its answers carry the caller's own nonce.
    register: (caller, call) => changing(next.register(caller, call)),
    async allocate(caller, call, waitMs) {
      await requireOwner(caller);
      return changing(next.allocate(caller, call, waitMs));
    },
    async finish(caller, call) {
      await requireOwner(caller);
      return changing(next.finish(caller, call));
    },
    async notices(caller, poll, signal) {
      await requireOwner(caller);
      const result = await next.notices(caller, poll, signal);
      if (result.answers.length + result.notices.length > 0) barrier.noteWrite();
      return result;
    },
  };
}
