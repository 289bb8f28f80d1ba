import { userInfo } from "node:os";

/** Who runs this process. A container's user often has no name. */
export function localUser(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid-${process.getuid?.()}`;
  }
}
