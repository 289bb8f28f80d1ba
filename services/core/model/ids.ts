/** Ids and digests that more than one service must compute alike. They are part of the protocol. */

/** The committer counts container ids up from 1. Those of local grants start here, and stay below twice this. */
const firstLocalId = 2 ** 51;

export function isLocalContainer(id: number): boolean {
  return id >= firstLocalId;
}

/** The same call always gives the same ids, so a repeat grants nothing twice. */
export function localContainerId(
  application: string,
  attempt: number,
  sequence: number,
  request: string,
  index: number,
): number {
  const text = `${application} ${attempt} ${sequence} ${request} ${index}`;
  return firstLocalId + (hashText(text, 0x9e3779b9) >>> 13) * 2 ** 32 + hashText(text, 0x7f4a7c15);
}

/** Adds a container to a heartbeat's digest. An empty node's is 0, and the order does not matter. */
export function addToDigest(digest: number, container: number): number {
  return (digest + scramble((container >>> 0) ^ scramble(Math.floor(container / 2 ** 32) + 1))) >>> 0;
}

/** 32 well-mixed bits. Not for secrets. */
export function hashText(text: string, seed = 0): number {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = scramble(hash + text.charCodeAt(i) + 1);
  return hash >>> 0;
}

/** A permutation of the 32-bit numbers in which each input bit moves every output bit. */
export function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}
