import { sentence } from "../format.js";
import { type Child, h, patch } from "../tree.js";

export interface Question {
  readonly title: string;
  readonly body: Child;
  /** The label of the button that does it. */
  readonly action: string;
  readonly dangerous?: boolean;
  run(fields: FormData): Promise<void>;
}

/** Asks before a change. A failure stays in the dialog, where the change can be tried again. */
export function ask({ title, body, action, dangerous, run }: Question): void {
  const dialog = document.createElement("dialog");
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    draw(true, null);
    run(fields).then(
      () => dialog.close(),
      (error: Error) => draw(false, error.message),
    );
  };
  const draw = (busy: boolean, failure: string | null): void =>
    patch(
      dialog,
      h(
        "form",
        { on: { submit } },
        h("h2", {}, title),
        body,
        failure && h("p.banner.bad", { key: "failure", role: "alert" }, sentence(failure)),
        h(
          "div.tools",
          {},
          h("button", { type: "button", on: { click: () => dialog.close() } }, "Cancel"),
          h("button.primary", { class: dangerous && "danger", disabled: busy }, action),
        ),
      ),
    );
  draw(false, null);
  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
