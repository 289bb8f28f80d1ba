import type { VNode } from "preact";
import type { QueryChange } from "../address.js";
import type { Context } from "../page.js";
import { Card, Empty, MomentLink } from "./basics.js";

const mostEvents = 50;

export async function loadEvents({ api, at }: Context, about: QueryChange): Promise<VNode> {
  const items = await api.events({ ...about, to: at }, mostEvents);
  const lines = items.toReversed().map(({ revision, position, timeMs, text }) => (
    <li key={`${revision}.${position}`}>
      <MomentLink timeMs={timeMs} />
      <span>{text}</span>
    </li>
  ));
  return (
    <Card title="Events" tools={items.length === mostEvents && <span class="muted">The latest {mostEvents}</span>}>
      {items.length > 0 ? <ol class="events">{lines}</ol> : <Empty title="Nothing has happened yet" />}
    </Card>
  );
}
