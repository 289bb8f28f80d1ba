export interface RecentGrant {
  readonly application: string;
  readonly node: string;
  /** The container's dominant share of the node. */
  readonly share: number;
  readonly atMs: number;
}

export interface GrantedLoad {
  readonly shareByNode: Map<string, number>;
  /** How many are the application's own. */
  readonly own: number;
}

/** A proxy learns of no ends while the committer is away, so it assumes that the load it granted decays at this rate. */
const halfLifeMs = 1_000;
const horizonMs = 10 * halfLifeMs;
const lengthLimit = 4_096;

export function decayFactor(ageMs: number): number {
  return ageMs > horizonMs ? 0 : 2 ** (-Math.max(0, ageMs) / halfLifeMs);
}

/** What a proxy has granted lately, to all its applications. */
export class RecentGrants {
  /** How many grants were ever added. Each policy already includes the load of the grants up to some count. */
  grantCount = 0;
  readonly #grants: RecentGrant[] = [];

  add(grant: RecentGrant): void {
    this.grantCount++;
    if (this.#grants.push(grant) > 2 * lengthLimit) this.#grants.splice(0, lengthLimit);
  }

  /** The decayed load of the grants that came after the first `grantCount`. */
  since(grantCount: number, application: string, nowMs: number): GrantedLoad {
    const shareByNode = new Map<string, number>();
    let own = 0;
    for (let back = 1; back <= this.grantCount - grantCount; back++) {
      const grant = this.#grants.at(-back);
      const weight = grant ? decayFactor(nowMs - grant.atMs) : 0;
      if (!grant || weight === 0) break;
      shareByNode.set(grant.node, (shareByNode.get(grant.node) ?? 0) + grant.share * weight);
      if (grant.application === application) own += weight;
    }
    return { shareByNode, own };
  }
}
