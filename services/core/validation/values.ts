import { idPattern, prefixedNamePattern } from "../expressions/names.js";
import { limits } from "../limits.js";
import { type Problem, problem, quote } from "./problem.js";

/** The largest long that the codec carries. */
const maxLong = 2 ** 53 - 2;

export function integerProblem(value: number, min: number, max = maxLong, unit = ""): Problem | null {
  if (!Number.isInteger(value)) return problem(`must be a whole number, not ${value}`);
  if (value < min) return problem(`must be at least ${min}${unit}, not ${value}`);
  if (value > max) return problem(`must be at most ${max}${unit}, not ${value}`);
  return null;
}

export function durationProblem(valueMs: number | null, minMs: number): Problem | null {
  return valueMs === null ? null : integerProblem(valueMs, minMs, limits.durationMs, " ms");
}

export function priorityProblem(priority: number): Problem | null {
  return integerProblem(priority, -limits.priority, limits.priority);
}

export function containerProblem(id: number): Problem | null {
  return integerProblem(id, 1);
}

export function lengthProblem(text: string, limit: number): Problem | null {
  return text.length > limit ? problem(`has ${text.length} characters, and the limit is ${limit}`) : null;
}

/** `rule` completes the sentence "the text is not allowed: ...". */
export function patternProblem(text: string, limit: number, pattern: RegExp, rule: string): Problem | null {
  if (text === "") return problem("must not be empty");
  return lengthProblem(text, limit) ?? (pattern.test(text) ? null : problem(`${quote(text)} is not allowed: ${rule}`));
}

/** For the id of an application, request, role, tag, node, rack, gang, algorithm or secret. */
export function idProblem(id: string): Problem | null {
  const rule = "use ASCII letters, digits and _ . @ + -, and start with a letter, a digit or _";
  return patternProblem(id, limits.idLength, idPattern, rule);
}

export function optionalIdProblem(id: string | null): Problem | null {
  return id === null ? null : idProblem(id);
}

/** For the name of an attribute or a resource. */
export function prefixedNameProblem(name: string): Problem | null {
  const rule = "use ASCII letters, digits and _ . @ + - /, and start with a letter, a digit or _";
  return patternProblem(name, limits.idLength, prefixedNamePattern, rule);
}

/** Control characters, line breaks, halves of surrogate pairs, and the marks that reorder the text around them. */
const unprintable = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/u;

/** One line of text in any script, which may be empty. */
export function lineProblem(text: string, limit: number): Problem | null {
  return (
    lengthProblem(text, limit) ?? (unprintable.test(text) ? problem(`${quote(text)} has a control character`) : null)
  );
}

/** For a name that Heddle does not choose the form of, such as a user's or a group's. */
export function nameProblem(name: string, limit: number = limits.nameLength): Problem | null {
  if (name === "") return problem("must not be empty");
  if (name.trim() !== name) return problem(`${quote(name)} starts or ends with a space`);
  return lineProblem(name, limit);
}

/** The address is never quoted, since it may hold a credential. */
export function urlProblem(text: string): Problem | null {
  const tooLong = lengthProblem(text, limits.urlLength);
  if (tooLong !== null) return tooLong;
  if (!/^https?:\/\/[^\s\p{Cc}]+$/iu.test(text) || !URL.canParse(text)) {
    return problem("must be an http:// or https:// address without spaces");
  }
  const { username, password } = new URL(text);
  return username === "" && password === "" ? null : problem("must not hold a user name or password: the log keeps it");
}
