const lacksFolder = "it ran in a temporary folder, because its node lacks ";
const keptFiles = "; the files there are kept";

/** In the message of a container that ran in its work folder in place of its optional `cwd`. */
export function fallbackNote(cwd: string, keepsFiles: boolean): string {
  return `${lacksFolder}${cwd}${keepsFiles ? keptFiles : ""}`;
}

/** Null if the message has no such note. */
export function readFallbackNote(message: string): { readonly keepsFiles: boolean } | null {
  return message.includes(lacksFolder) ? { keepsFiles: message.includes(keptFiles) } : null;
}
