// A minimal Protocol Buffers codec. kubeling needs a few fields of etcd's and Kubernetes' messages, not their full schemas.

/** A varint, length-delimited bytes, or 64 fixed bits. */
type WireValue = number | Buffer | { fixed64: Buffer };

/** Converts between the occurrences of one field on the wire and its value. */
export interface FieldType<Value, Input = Value> {
  fromWire(values: WireValue[]): Value;
  toWire(value: Input): WireValue[];
}

type Schema = Record<string, readonly [fieldNumber: number, type: FieldType<unknown, never>]>;
type Decoded<S extends Schema> = { [Name in keyof S]: ReturnType<S[Name][1]['fromWire']> };
type Fields<S extends Schema> = { [Name in keyof S]?: Parameters<S[Name][1]['toWire']>[0] };

export interface MessageType<S extends Schema> extends FieldType<Decoded<S>, Fields<S>> {
  /** An absent field decodes as 0, false or empty. Throws a RangeError if `message` is truncated. */
  decode(message: Buffer): Decoded<S>;
  encode(fields: Fields<S>): Buffer;
  /** Replaces `fields` in `message`, removes those that are undefined, and keeps fields that the schema omits. */
  patch(message: Buffer, fields: Fields<S>): Buffer;
}

const WIRE_TYPE = { varint: 0, fixed64: 1, lengthDelimited: 2 };
const EMPTY = Buffer.alloc(0);
const FIXED64_BYTES = 8;

export const bytes: FieldType<Buffer> = { fromWire: ([value = EMPTY]) => value as Buffer, toWire: (value) => [value] };
export const string: FieldType<string> = {
  fromWire: ([value = EMPTY]) => value.toString(),
  toWire: (value) => [Buffer.from(value)],
};
/** Exact up to 2^53. */
export const uint: FieldType<number> = { fromWire: ([value = 0]) => value as number, toWire: (value) => [value] };
export const bool: FieldType<boolean> = { fromWire: ([value]) => !!value, toWire: (value) => [Number(value)] };
export const double: FieldType<number> = {
  fromWire: ([value]) => (value as { fixed64: Buffer } | undefined)?.fixed64.readDoubleLE() ?? 0,
  toWire: (value) => [{ fixed64: Buffer.from(Float64Array.of(value).buffer) }],
};

export const repeated = <Value, Input>(type: FieldType<Value, Input>): FieldType<Value[], Input[]> => ({
  fromWire: (values) => values.map((value) => type.fromWire([value])),
  toWire: (values) => values.flatMap((value) => type.toWire(value)),
});

/** Decodes an absent field as undefined. */
export const optional = <Value, Input>(type: FieldType<Value, Input>): FieldType<Value | undefined, Input> => ({
  fromWire: (values) => (values.length ? type.fromWire(values) : undefined),
  toWire: type.toWire,
});

export function defineMessage<const S extends Schema>(schema: S): MessageType<S> {
  const declared = Object.entries(schema);
  const fieldNumbers = new Set(declared.map(([, [fieldNumber]]) => fieldNumber));
  const decode = (message: Buffer): Decoded<S> => {
    const wire = readWireFields(message, fieldNumbers);
    const decoded: Record<string, unknown> = {};
    for (const [name, [fieldNumber, type]] of declared) decoded[name] = type.fromWire(wire.get(fieldNumber) ?? []);
    return decoded as Decoded<S>;
  };
  const patch = (message: Buffer, fields: Fields<S>): Buffer => {
    const wire = readWireFields(message);
    for (const [name, [fieldNumber, type]] of declared) {
      if (name in fields) wire.set(fieldNumber, fields[name] === undefined ? [] : type.toWire(fields[name] as never));
    }
    return writeWireFields(wire);
  };
  return {
    decode,
    patch,
    encode: (fields) => patch(EMPTY, fields),
    fromWire: (values) => decode(bytes.fromWire(values)),
    toWire: (fields) => [patch(EMPTY, fields)],
  };
}

function encodeVarint(value: number): Buffer {
  const octets: number[] = [];
  for (; value > 127; value = Math.floor(value / 128)) octets.push(128 + (value % 128));
  return Buffer.from([...octets, value]);
}

function writeWireFields(fields: Map<number, WireValue[]>): Buffer {
  const parts: Buffer[] = [];
  // In field order, as Go writes them: the apiserver compares bytes to detect an update that changes nothing.
  for (const [fieldNumber, values] of [...fields].sort(([left], [right]) => left - right)) {
    for (const value of values) {
      if (typeof value === 'number') parts.push(encodeVarint(fieldNumber * 8 + WIRE_TYPE.varint), encodeVarint(value));
      else if ('fixed64' in value) parts.push(encodeVarint(fieldNumber * 8 + WIRE_TYPE.fixed64), value.fixed64);
      else parts.push(encodeVarint(fieldNumber * 8 + WIRE_TYPE.lengthDelimited), encodeVarint(value.length), value);
    }
  }
  return Buffer.concat(parts);
}

class WireReader {
  readonly #message: Buffer;
  #offset = 0;

  constructor(message: Buffer) {
    this.#message = message;
  }

  get hasBytes(): boolean {
    return this.#offset < this.#message.length;
  }

  readVarint(): number {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const octet = this.#message.readUInt8(this.#offset++);
      value += (octet % 128) * weight;
      if (octet < 128) return value;
    }
  }

  skipBytes(length: number): void {
    this.#offset += length;
    if (this.#offset > this.#message.length) throw new RangeError(`A value of ${length} bytes is truncated.`);
  }

  readBytes(length: number): Buffer {
    this.skipBytes(length);
    return this.#message.subarray(this.#offset - length, this.#offset);
  }
}

/** Splits a sequence of messages that are each preceded by their length. */
export function splitMessages(stream: Buffer): Buffer[] {
  const messages: Buffer[] = [];
  for (const reader = new WireReader(stream); reader.hasBytes;) messages.push(reader.readBytes(reader.readVarint()));
  return messages;
}

/** With `fieldNumbers`, the other fields are skipped. */
function readWireFields(message: Buffer, fieldNumbers?: Set<number>): Map<number, WireValue[]> {
  const fields = new Map<number, WireValue[]>();
  for (const reader = new WireReader(message); reader.hasBytes;) {
    const tag = reader.readVarint();
    const [fieldNumber, wireType] = [Math.floor(tag / 8), tag % 8];
    if (wireType > WIRE_TYPE.lengthDelimited)
      throw new RangeError(`Field ${fieldNumber} has the unsupported wire type ${wireType}.`);
    const values = fieldNumbers?.has(fieldNumber) === false ? undefined : fields.getOrInsert(fieldNumber, []);
    const valueOrLength = wireType === WIRE_TYPE.fixed64 ? FIXED64_BYTES : reader.readVarint();
    if (wireType === WIRE_TYPE.varint) values?.push(valueOrLength);
    else if (!values) reader.skipBytes(valueOrLength);
    else if (wireType === WIRE_TYPE.fixed64) values.push({ fixed64: reader.readBytes(valueOrLength) });
    else values.push(reader.readBytes(valueOrLength));
  }
  return fields;
}
