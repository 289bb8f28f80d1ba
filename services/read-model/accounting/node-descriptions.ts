import { present } from "../../core/errors.js";
import type { Projection } from "../history/projection.js";

export interface NodeDescription {
  /** The first of which it holds. */
  readonly revision: number;
  readonly pool: string;
  /** With `node` and `rack`. */
  readonly attributes: ReadonlyMap<string, string>;
}

/** What each node has said of itself over time. A machine that gets other GPUs keeps its past hours under the old model. */
export class NodeDescriptions {
  readonly #projection: Projection;
  readonly #byNode = new Map<string, NodeDescription[]>();

  constructor(projection: Projection) {
    this.#projection = projection;
  }

  at(node: string, revision: number): NodeDescription {
    const descriptions = this.#byNode.get(node) ?? this.#load(node);
    return present(
      descriptions.findLast((each) => each.revision <= revision),
      "a node's description",
    );
  }

  #load(node: string): NodeDescription[] {
    const sql = "SELECT revision, pool, attributes FROM descriptions WHERE node = ? ORDER BY revision";
    const descriptions = this.#projection
      .all<{ revision: number; pool: string; attributes: string }>(sql, node)
      .map((row) => ({ ...row, attributes: new Map(Object.entries<string>(JSON.parse(row.attributes))) }));
    this.#byNode.set(node, descriptions);
    return descriptions;
  }
}

/** Of the attributes that some node has had, apart from its own name. */
export function attributeNames(projection: Projection, head: number): string[] {
  const sql = `SELECT DISTINCT key FROM descriptions, json_each(attributes)
    WHERE revision <= ? AND key <> 'node' ORDER BY key`;
  return projection.all<{ key: string }>(sql, head).map(({ key }) => key);
}
