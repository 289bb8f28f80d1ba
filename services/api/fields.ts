/**
 * What the HTTP API's answers are made of. Each is declared once, as a zod schema, which gives both its type and its
 * part of the OpenAPI description. Fields are added, and never renamed or removed. A field that ends in `AtMs` is wall
 * time, in milliseconds since 1970.
 */
import * as z from "zod";

export const text = z.string();
export const whole = z.int();
export const number = z.number();
export const flag = z.boolean();
/** An answer that is not JSON, and that its route sends itself. */
export const bytes = z.unknown();

export function listOf<Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> {
  return z.array(item).readonly();
}

export function record<Shape extends z.ZodRawShape>(shape: Shape): z.ZodReadonly<z.ZodObject<Shape>> {
  return z.object(shape).readonly();
}

/** A record that the description lists as a component of its own, from which generated clients name a type. */
export function view<Shape extends z.ZodRawShape>(
  id: string,
  shape: Shape,
  description?: string,
): z.ZodReadonly<z.ZodObject<Shape>> {
  return record(shape).meta({ id, description });
}

/** A type of the Avro schemas, or `JobFile` or `QueuesFile`. Those have readers of their own, so zod checks nothing. */
export function component<T = unknown>(name: string): z.ZodType<T> {
  return z.unknown().meta({ $ref: `#/components/schemas/${name}` }) as z.ZodType<T>;
}

export const momentFields = { revision: whole.describe("The last batch that this reflects."), timeMs: whole };
export const moment = record(momentFields);
export type Moment = z.infer<typeof moment>;

const pageFields = {
  ...momentFields,
  next: text.nullable().describe("The next page's `cursor`, or null on the last."),
};
export type Page<Item> = Readonly<z.infer<z.ZodObject<typeof pageFields>> & { items: readonly Item[] }>;

export function pageOf<Item>(id: string, item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return view(id, { ...pageFields, items: listOf(item) });
}

export const builtInAmountFields = { cpuMilli: number, memoryMiB: number, gpuMilli: number };
export const amounts = view("Amounts", { ...builtInAmountFields, named: z.record(text, number).readonly() });
export type AmountsView = z.infer<typeof amounts>;
