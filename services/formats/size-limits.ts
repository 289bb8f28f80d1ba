/** How much a file may hold. The time and memory of reading it grow with these counts, not with its bytes. */
import { limits } from "../core/limits.js";

export interface SizeLimits {
  /** Words, punctuation marks, comments, line ends and runs of spaces, as typed. */
  readonly tokens: number;
  /** This and the next two count an anchor's content again at each use. */
  readonly values: number;
  readonly mappings: number;
  /** In keys and values. */
  readonly characters: number;
}

export const deepestNesting = 64;

/** For job and queue files, which become one message, and which a gateway reads for anyone with a token. */
export const messageFileLimits: SizeLimits = {
  tokens: limits.fileTokens,
  values: limits.fileValues,
  mappings: limits.fileMappings,
  characters: limits.fileCharacters,
};

/** For scenarios and node lists, which only the command line reads. A file without aliases reaches none of these. */
export const localFileLimits: SizeLimits = {
  tokens: Number.POSITIVE_INFINITY,
  values: 10_000_000,
  mappings: 10_000_000,
  characters: 256 * 1024 * 1024,
};
