import * as z from "zod";
import { dockerHub } from "../../../core/images/reference.js";
import { findSecret } from "../setup/secrets.js";
import { StartFailure } from "../start-failure.js";

const secretName = "registry";
const dockerHubHosts = ["index.docker.io", "registry-1.docker.io"];

/** What `docker login` and `skopeo login` write. Its credential helpers are programs, and are never run. */
const loginFile = z.object({
  auths: z.record(
    z.string(),
    z.object({ auth: z.base64().optional(), username: z.string().optional(), password: z.string().optional() }),
  ),
});

/** The user's USER:PASSWORD for the registry, in base64, or null if there is none. */
export async function findLogin(folder: string | undefined, user: string, registry: string): Promise<string | null> {
  const text = await findSecret(folder, user, secretName);
  if (text === null) return null;
  for (const [address, { auth, username, password }] of Object.entries(parse(text).auths)) {
    const host = address.replace(/^https?:\/\/|\/.*$/g, "").toLowerCase();
    if ((dockerHubHosts.includes(host) ? dockerHub : host) !== registry) continue;
    if (auth || username) return auth || Buffer.from(`${username}:${password ?? ""}`).toString("base64");
  }
  return null;
}

function parse(text: string): z.infer<typeof loginFile> {
  try {
    return loginFile.parse(JSON.parse(text));
  } catch {
    // The parser's message would quote the secret.
    const form = '{"auths": {"HOST": {"username": "…", "password": "…"}}}';
    throw new StartFailure(`the secret ${secretName} must be a Docker config.json, as in ${form}`);
  }
}
