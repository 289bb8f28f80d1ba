import { type ComponentChildren, render, type VNode } from "preact";
import { statement } from "../format.js";
import { useAction } from "./action.js";

export interface Question {
  readonly title: string;
  readonly body: ComponentChildren;
  /** The label of the button that does it. */
  readonly action: string;
  readonly dangerous?: boolean;
  run(fields: FormData): Promise<void>;
}

/** Asks before a change. A failure stays in the dialog, where the change can be tried again. */
export function ask(question: Question): void {
  const dialog = document.createElement("dialog");
  const close = (): void => dialog.close();
  render(<Form {...question} onClose={close} />, dialog);
  dialog.ariaLabel = question.title;
  // The question is about the page that it was asked on.
  addEventListener("hashchange", close);
  dialog.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    render(null, dialog);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}

function Form({ title, body, action, dangerous, run, onClose }: Question & { onClose(): void }): VNode {
  const { busy, failure, start } = useAction();
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    start(async () => run(fields).then(onClose));
  };
  return (
    <form onSubmit={submit}>
      <h2>{title}</h2>
      {body}
      {failure && (
        <p class="banner bad" role="alert">
          {statement(failure)}
        </p>
      )}
      <div class="tools">
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button type="submit" class={dangerous ? "primary danger" : "primary"} disabled={busy}>
          {action}
        </button>
      </div>
    </form>
  );
}
