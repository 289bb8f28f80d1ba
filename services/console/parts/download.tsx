import type { VNode } from "preact";
import type { QueryChange } from "../address.js";
import type { Api } from "../api.js";
import { bytes, statement } from "../format.js";
import { useAction } from "./action.js";

/** A link cannot carry the token, so the browser holds the whole file before it saves it. */
const largestBytes = 2 ** 30;
const saveWithinMs = 60_000;

interface Properties {
  readonly api: Api;
  readonly path: readonly string[];
  readonly query?: QueryChange;
  readonly fileName: string;
  readonly label: string;
  /** The one that gets the same, at any size. */
  readonly command: string;
}

export function Download({ api, path, query = {}, fileName, label, command }: Properties): VNode {
  const { busy, failure, start } = useAction();
  const save = async (): Promise<void> => {
    const file = await api.file(path, query, largestBytes);
    if (file === null) throw new Error(`it is larger than ${bytes(largestBytes)}: use ${command}`);
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: fileName });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), saveWithinMs);
  };
  return (
    <>
      {failure && (
        <span class="tinted bad" role="alert">
          {statement(failure)}
        </span>
      )}
      <button type="button" disabled={busy} onClick={() => start(save)}>
        {label}
      </button>
    </>
  );
}
