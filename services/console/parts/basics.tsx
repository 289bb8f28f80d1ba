import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { address, adjust, hrefTo, hrefWith, type QueryChange } from "../address.js";
import { clock, number } from "../format.js";
import { atOf } from "../period.js";
import { nameOf, toneOf } from "../states.js";

export type Options = readonly (readonly [value: string, name: string])[];

interface Parent {
  readonly children?: ComponentChildren;
}

export interface Column<Row> {
  readonly name: string;
  /** A class for its cells. */
  readonly kind?: "subject" | "number" | "wide" | "bar";
  /** It is left out on a narrow screen. */
  readonly minor?: boolean;
  cell(row: Row): ComponentChildren;
}

export function classes(...names: (string | false | null | undefined)[]): string | undefined {
  return names.filter(Boolean).join(" ") || undefined;
}

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: string }): VNode {
  return <span class={`badge ${tone}`}>{nameOf(state)}</span>;
}

export function Link({ to, query, children }: Parent & { to: readonly string[]; query?: QueryChange }): VNode {
  return <a href={hrefTo(to, query)}>{children}</a>;
}

/** Leads to this page as it was then. */
export function MomentLink({ timeMs }: { timeMs: number }): VNode {
  return (
    <a class="when" href={hrefWith({ at: atOf(timeMs) })} title="Show this page as it was then">
      {clock(timeMs)}
    </a>
  );
}

export function Count({ value, tone }: { value: number; tone?: string }): VNode {
  return <span class={value === 0 ? "muted" : tone && `tinted ${tone}`}>{number(value)}</span>;
}

export function Heading({ title, state, children }: Parent & { title: string; state?: string }): VNode {
  return (
    <header class="heading">
      <h1>
        <span>{title}</span>
        {state && <Badge state={state} />}
      </h1>
      <div class="tools">{children}</div>
    </header>
  );
}

export function Card({ title, tools, children }: Parent & { title: string; tools?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** Those without a value are left out. */
export function Facts({ of }: { of: Readonly<Record<string, ComponentChildren>> }): VNode {
  const items = Object.entries(of)
    .filter(([, value]) => value)
    .map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ));
  return <dl class="facts">{items}</dl>;
}

interface TableProperties<Row> {
  readonly rows: readonly Row[];
  keyOf(row: Row): string | number;
  readonly columns: readonly (Column<NoInfer<Row>> | false)[];
}

export function Table<Row>({ rows, keyOf, columns }: TableProperties<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  const look = ({ kind, minor }: Column<Row>): string | undefined => classes(kind, minor && "minor");
  const head = shown.map((column) => (
    <th key={column.name} class={look(column)} scope="col">
      {column.name}
    </th>
  ));
  const lines = rows.map((row) => (
    <tr key={keyOf(row)}>
      {shown.map((column) => (
        <td key={column.name} class={look(column)}>
          {column.cell(row)}
        </td>
      ))}
    </tr>
  ));
  return (
    <div class="table">
      <table>
        <thead>
          <tr>{head}</tr>
        </thead>
        <tbody>{lines}</tbody>
      </table>
    </div>
  );
}

/** A cell's value, with a smaller line below it. */
export function Stacked({ below, children }: Parent & { below: ComponentChildren }): VNode {
  return (
    <>
      {children}
      <small>{below}</small>
    </>
  );
}

export function Meter({ share, tone }: { share: number; tone: string }): VNode {
  return <span class={`meter ${tone}`} style={{ "--share": Math.min(1, share) }} />;
}

export function optionsOf(options: Options): VNode[] {
  return options.map(([value, name]) => (
    <option key={value} value={value}>
      {name}
    </option>
  ));
}

export function stateOptions(states: readonly string[]): Options {
  return [["", "Any state"], ...states.map((state) => [state, nameOf(state)] as const)];
}

/** The page of a list and the chosen container belong to the filters that they were found with. */
const unfiltered = { cursor: null, container: null };

/** A choice that is kept in the address. The option with the empty value is the default. */
export function Filter({ label, name, options }: { label: string; name: string; options: Options }): VNode {
  return (
    <select
      aria-label={label}
      value={address().query[name] ?? ""}
      onChange={({ currentTarget }) => adjust({ [name]: currentTarget.value, ...unfiltered })}
    >
      {optionsOf(options)}
    </select>
  );
}

export function SearchBox({
  label = "Search",
  name = "search",
  hint,
}: {
  label?: string;
  name?: string;
  hint: string;
}): VNode {
  const field = useRef<HTMLInputElement>(null);
  // The page is behind what is being typed, and the address is not.
  useLayoutEffect(() => {
    const text = address().query[name] ?? "";
    if (field.current !== null && field.current.value !== text) field.current.value = text;
  });
  return (
    <input
      ref={field}
      type="search"
      name={name}
      aria-label={label}
      placeholder={hint}
      maxLength={200}
      onInput={({ currentTarget }) => adjust({ [name]: currentTarget.value, ...unfiltered })}
    />
  );
}

/** Shows a filter that a link has set, and takes it off. */
export function Chip({ name, value }: { name: string; value: string | undefined }): VNode | null {
  return value === undefined ? null : (
    <a class="button" href={hrefWith({ [name]: null, cursor: null })} title="Remove this filter">
      {nameOf(name)} {value} ×
    </a>
  );
}

/** It stands at the end of a card, and brings the card's top into view when another page has come. */
export function Pager({ cursors, next }: { cursors: readonly string[]; next: string | number | null }): VNode {
  const element = useRef<HTMLElement>(null);
  const shownPage = useRef(cursors.length);
  useLayoutEffect(() => {
    const card = element.current?.parentElement;
    if (card && shownPage.current !== cursors.length) {
      card.querySelector(".timeline")?.scrollTo(0, 0);
      if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    }
    shownPage.current = cursors.length;
  }, [cursors.length]);
  const turn = (name: string, trail: readonly (string | number)[]): VNode => (
    <a class="button" href={hrefWith({ cursor: trail.join(" ") })}>
      {name}
    </a>
  );
  return (
    <nav ref={element} class="pager" aria-label="Pages" hidden={cursors.length === 0 && next === null}>
      <span class="muted">Page {cursors.length + 1}</span>
      {cursors.length > 1 && turn("First page", [])}
      {cursors.length > 0 && turn("Previous page", cursors.slice(0, -1))}
      {next !== null && turn("Next page", [...cursors, next])}
    </nav>
  );
}
