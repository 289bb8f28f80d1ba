import { loadKey } from "../../dist/auth/key-file.js";
import { MessageKey } from "../../dist/auth/key-pair.js";
import { issueJoinToken } from "../../dist/auth/tokens.js";
import { BulletinBoard } from "../../dist/node/identity/bulletin-board.js";
import { SignedLink } from "../../dist/node/identity/signed-link.js";
import { codecs } from "../../dist/platform/codec/codecs.js";

/**
 * Signs for many agents in one process, each with a key of its own, as a real node does. They share what bulletins say.
 *
 * @param {string} keyFile The cluster's key.
 * @param {Map<string, {joined: boolean}>} agents By name.
 */
export async function signingNodes(keyFile, agents) {
  const shared = {
    board: new BulletinBoard(null),
    joinToken: await issueJoinToken(await loadKey(keyFile), null, 3_600_000),
    wallMs: Date.now,
    onPosted() {},
    onDenied() {},
    onUnreadable() {},
  };
  const links = new Map();
  for (const [node, agent] of agents) {
    links.set(node, new SignedLink({ ...shared, node, key: new MessageKey(node), joined: () => agent.joined }));
  }
  const [anyLink] = links.values();
  return {
    /** Takes a message for `heartbeats`. */
    seal: (message) => links.get(message.key).seal([message])[0],
    /** Takes messages from `assignments`. */
    ordersIn: (messages) => anyLink.screen(messages).flatMap(({ value }) => codecs.Assignments.decode(value).nodes),
  };
}
