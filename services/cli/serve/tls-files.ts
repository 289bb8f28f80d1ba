import { createSecureContext } from "node:tls";
import { InputError } from "../../core/errors.js";
import { readTextFile } from "../../formats/text-file.js";
import type { Tls } from "../../http/http-server.js";

export interface TlsFlags {
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

export async function readTls({ tlsCert, tlsKey }: TlsFlags): Promise<Tls | null> {
  if (!tlsCert && !tlsKey) return null;
  if (!tlsCert || !tlsKey) throw new InputError("give --tls-cert and --tls-key together");
  const tls = { cert: await readTextFile(tlsCert), key: await readTextFile(tlsKey) };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new InputError(`cannot use --tls-cert with --tls-key: ${(error as Error).message}`);
  }
  return tls;
}
