import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Submitted, WhyView } from "../../api/types.js";
import { hrefTo } from "../address.js";
import { isPassing } from "../api.js";
import { bytes, statement } from "../format.js";
import type { Context, View } from "../page.js";
import { newNonce, useAction } from "../parts/action.js";
import { Card, Empty, Heading } from "../parts/basics.js";
import { Reasons } from "../parts/why.js";
import { notice } from "./failure.js";

const largestFileBytes = 2 ** 20;
/** A dry run costs the gateway a copy of its state, so it waits for a pause in the typing. */
const checkDelayMs = 600;
const leastLines = 16;

const example = `name: hello
requests:
  - id: greet
    count: 2
    cpu: 1
    memory: 128Mi
    timeLimit: 10m
    command: echo "Hello from $HEDDLE_INDEX"
`;

interface Mistake {
  readonly line: number | null;
  readonly message: string;
}

export async function loadSubmit(context: Context): Promise<View> {
  if (context.identity.role === "viewer") return notice("You cannot submit jobs", "Your role is viewer.");
  if (context.at !== undefined) return notice("A job is submitted in the present", "Press Now to go on.", "");
  return { title: "Submit a job", body: <SubmitForm context={context} /> };
}

function SubmitForm({ context: { api, identity } }: { context: Context }): VNode {
  const draftKey = `heddle.draft.${identity.user}`;
  const [text, setText] = useState(() => sessionStorage.getItem(draftKey) ?? example);
  const [id, setId] = useState("");
  const [check, setCheck] = useState<{ text: string; why?: WhyView; error?: Error } | null>(null);
  const { busy, failure, start, forget } = useAction();
  const editor = useRef<HTMLTextAreaElement>(null);
  const nonce = useMemo(newNonce, [text, id]);

  useEffect(() => {
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const outcome = await api.post<WhyView>(["jobs", "dry-run"], text).then(
        (why) => ({ why }),
        (error: Error) => ({ error }),
      );
      if (isCurrent) setCheck({ text, ...outcome });
    }, checkDelayMs);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [api, text]);

  const edit = (value: string): void => {
    forget();
    setText(value);
    sessionStorage.setItem(draftKey, value.slice(0, largestFileBytes));
  };
  const open = (input: HTMLInputElement): void => {
    const [file] = input.files ?? [];
    if (file !== undefined)
      start(async () => edit(await textOf(file).finally(() => Object.assign(input, { value: "" }))));
  };
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    start(async () => {
      const options = { query: { id: id.trim() }, headers: { "idempotency-key": nonce } };
      location.hash = hrefTo(["applications", (await api.post<Submitted>(["jobs"], text, options)).application]);
    });
  };
  const lines = text.split("\n");
  const goTo = (line: number): void => {
    const offset = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    editor.current?.focus();
    editor.current?.setSelectionRange(offset, offset + (lines[line - 1]?.length ?? 0));
  };
  const mistakes = check?.error && !isPassing(check.error) ? mistakesIn(check.error.message) : [];
  const marked = new Map(check?.text === text ? mistakes.toReversed().map(({ line, message }) => [line, message]) : []);
  const rows = Math.max(leastLines, lines.length + 1);

  return (
    <form class="submit" onSubmit={submit}>
      <Heading title="Submit a job">
        <label class="button">
          Open a file
          <input class="unseen" type="file" onChange={({ currentTarget }) => open(currentTarget)} />
        </label>
        <input
          aria-label="Id"
          placeholder="Id (optional)"
          value={id}
          onInput={({ currentTarget }) => setId(currentTarget.value)}
        />
        <button type="submit" class="primary" disabled={busy}>
          Submit
        </button>
      </Heading>
      {failure && (
        <p class="banner bad" role="alert">
          {failure === check?.error?.message ? "Nothing was submitted: mend the mistakes first." : statement(failure)}
        </p>
      )}
      <div class="card editor">
        <pre aria-hidden="true">{Array.from({ length: rows }, (_, place) => place + 1).join("\n")}</pre>
        {[...marked].map(
          ([line, message]) =>
            line !== null && (
              <mark key={line} style={{ "--line": line, "--length": lines[line - 1]?.length ?? 0 }}>
                {message}
              </mark>
            ),
        )}
        <textarea
          ref={editor}
          aria-label="Job file"
          aria-invalid={marked.size > 0}
          rows={rows}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={({ currentTarget }) => edit(currentTarget.value)}
        />
      </div>
      <Card
        title={mistakes.length > 0 ? "Mistakes" : "If you submit it now"}
        tools={check?.text !== text && <span class="muted">Checking…</span>}
      >
        {check?.why && <Reasons why={check.why} />}
        {check?.error && mistakes.length === 0 && (
          <Empty title="It could not be checked">{statement(check.error.message)}</Empty>
        )}
        <ul class="reasons">
          {mistakes.map(({ line, message }) => (
            <li key={`${line} ${message}`}>
              {line !== null && (
                <button type="button" class="danger" onClick={() => goTo(line)}>
                  Line {line}
                </button>
              )}
              <span>{message}</span>
            </li>
          ))}
        </ul>
      </Card>
    </form>
  );
}

/** The gateway gives each mistake a line of its message, as `job:LINE: what is wrong`. */
function mistakesIn(message: string): Mistake[] {
  return message.split("\n").map((text) => {
    const [, line, rest = text] = /^job(?::(\d+))?: (.*)$/.exec(text) ?? [];
    return { line: line === undefined ? null : Number(line), message: rest };
  });
}

async function textOf(file: File): Promise<string> {
  if (file.size > largestFileBytes)
    throw new Error(`the file ${file.name} is larger than ${bytes(largestFileBytes)}: use heddle submit`);
  const content = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(content).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error(`the file ${file.name} is not UTF-8 text; save it as UTF-8`);
  }
}
