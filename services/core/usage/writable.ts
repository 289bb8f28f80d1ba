/**
 * The usage fields of the state are `readonly`, so that a write from any other folder fails to compile.
 * @package
 */
export function writable<Owner>(owner: Owner): { -readonly [Key in keyof Owner]: Owner[Key] } {
  return owner;
}
