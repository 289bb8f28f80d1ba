/**
 * Pages describe themselves as trees, and `patch` makes the document match. Elements outlive an update, and with them
 * focus, selection and scroll position. A string can only ever become a text node or an attribute's value.
 */
export interface Tree {
  readonly tag: string;
  readonly properties: Properties;
  readonly children: readonly (Tree | string)[];
}

export type Child = Tree | string | null | undefined | false | readonly Child[];

type Handlers = { readonly [Name in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Name]) => void };

export interface Properties {
  /** Tells siblings apart when a list changes. */
  readonly key?: string | number;
  /** Set one by one, since the content security policy forbids the attribute. */
  readonly style?: Readonly<Record<string, string | number>>;
  readonly on?: Handlers;
  readonly [attribute: string]: unknown;
}

const drawingTags = new Set(["svg", "path"]);
const drawn = new WeakMap<Node, Tree>();

/** `selector` is a tag with classes, as in `td.number`. */
export function h(selector: string, properties: Properties = {}, ...children: Child[]): Tree {
  const [tag = "", ...classes] = selector.split(".");
  if (properties.class) classes.push(String(properties.class));
  return { tag, properties: { ...properties, class: classes.join(" ") || null }, children: flatten(children, []) };
}

export function patch(parent: Element, ...children: Child[]): void {
  patchChildren(parent, flatten(children, []));
}

function flatten(children: readonly Child[], into: (Tree | string)[]): (Tree | string)[] {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, into);
    else if (child) into.push(child as Tree | string);
  }
  return into;
}

function kindOf(tree: Tree | string | undefined): string {
  return typeof tree === "object" ? `${tree.tag} ${tree.properties.key ?? ""}` : "text";
}

function patchChildren(parent: Element, children: readonly (Tree | string)[]): void {
  const spare = new Map<string, ChildNode[]>();
  for (let node = parent.lastChild; node !== null; node = node.previousSibling) {
    const kind = kindOf(drawn.get(node));
    if (!spare.get(kind)?.push(node)) spare.set(kind, [node]);
  }
  const nodes = children.map((child) => update(spare.get(kindOf(child))?.pop(), child));
  // Removing first leaves the others in order, so that none has to move, which would take its focus.
  for (const left of spare.values()) for (const node of left) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node: ChildNode | undefined, tree: Tree | string): ChildNode {
  if (typeof tree === "string") {
    if (node === undefined) return document.createTextNode(tree);
    if (node.nodeValue !== tree) node.nodeValue = tree;
    return node;
  }
  const element = (node as HTMLElement | undefined) ?? create(tree.tag);
  const before = drawn.get(element);
  if (before === tree) return element;
  drawn.set(element, tree);
  patchChildren(element, tree.children);
  patchProperties(element, before?.properties ?? {}, tree.properties);
  return element;
}

function create(tag: string): HTMLElement | SVGElement {
  return drawingTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
}

function patchProperties(element: HTMLElement | SVGElement, before: Properties, after: Properties): void {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name] || name === "key") continue;
    if (name === "on") {
      for (const type of Object.keys(after.on ?? {})) element.addEventListener(type, dispatch);
    } else if (name === "style") {
      for (const property of Object.keys({ ...before.style, ...after.style })) {
        const setting = after.style?.[property];
        if (setting !== before.style?.[property]) element.style.setProperty(property, String(setting ?? ""));
      }
    } else if (name === "value" && element.tagName !== "OPTION") {
      const field = element as HTMLInputElement;
      if (field.value !== String(value ?? "")) field.value = String(value ?? "");
    } else if (value === null || value === undefined || value === false) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
}

function dispatch(event: Event): void {
  const handlers = drawn.get(event.currentTarget as Node)?.properties.on;
  (handlers as Record<string, (event: Event) => void> | undefined)?.[event.type]?.(event);
}

export function valueIn(event: Event): string {
  return (event.target as HTMLInputElement).value;
}
