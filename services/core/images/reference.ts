/** The name of an OCI image: `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`, with the defaults that Docker has. */
export interface ImageReference {
  /** A host, with any port. */
  readonly registry: string;
  readonly repository: string;
  readonly tag: string;
  /** If there is one, the tag means nothing. */
  readonly digest: string | null;
}

export const dockerHub = "docker.io";
export const digestPattern = /^sha256:[0-9a-f]{64}$/;
export const registryPattern = /^([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:\d{1,5})?$/i;
const componentPattern = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const tagPattern = /^\w[\w.-]{0,127}$/;

/** Null if the text is no such name. */
export function parseImage(text: string): ImageReference | null {
  const [, name = "", tag = "latest", digest = null] = /^([^@]*?)(?::([^:/@]*))?(?:@(.*))?$/.exec(text) ?? [];
  const parts = name.split("/");
  const namesRegistry = parts.length > 1 && /[.:]|^localhost$/.test(parts[0] ?? "");
  const registry = (namesRegistry ? (parts.shift() ?? "") : dockerHub).toLowerCase();
  if (registry === dockerHub && parts.length === 1) parts.unshift("library");
  const valid =
    registryPattern.test(registry) &&
    parts.every((part) => componentPattern.test(part)) &&
    tagPattern.test(tag) &&
    (digest === null || digestPattern.test(digest));
  return valid ? { registry, repository: parts.join("/"), tag, digest } : null;
}
