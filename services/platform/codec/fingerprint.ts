import { definitionsIn, isUnion, namespace, type Schema } from "./schemas.js";

/** The Avro specification's Parsing Canonical Form of a self-contained schema: only what decides the bytes. */
export function canonicalForm(root: Schema): string {
  const { named } = definitionsIn([root]);
  const strip = (schema: Schema): unknown => {
    if (typeof schema === "string") return named.has(schema) ? `${namespace}.${schema}` : schema;
    if (isUnion(schema)) return schema.map(strip);
    if (schema.type === "array") return { type: "array", items: strip(schema.items) };
    const head = { name: strip(schema.name), type: schema.type };
    if (schema.type === "enum") return { ...head, symbols: schema.symbols };
    if (schema.type === "fixed") return { ...head, size: schema.size };
    return { ...head, fields: schema.fields.map((field) => ({ name: field.name, type: strip(field.type) })) };
  };
  return JSON.stringify(strip(root));
}

const polynomial = 0xc15d213aa4d7a795n;
const remainders = BigUint64Array.from({ length: 256 }, (_, byte) => {
  let remainder = BigInt(byte);
  for (let bit = 0; bit < 8; bit++) remainder = remainder & 1n ? (remainder >> 1n) ^ polynomial : remainder >> 1n;
  return remainder;
});

/** CRC-64-AVRO, as 16 hexadecimal digits in the order of the bytes on the wire: little-endian. */
export function fingerprintOf(schema: Schema): string {
  let crc = polynomial;
  for (const byte of Buffer.from(canonicalForm(schema))) {
    crc = (crc >> 8n) ^ (remainders[Number(crc & 0xffn) ^ byte] ?? 0n);
  }
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(crc);
  return bytes.toString("hex");
}
