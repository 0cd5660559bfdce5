import { type AliasEvent, EVENT_ID, type Event, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { isRecord } from '../support/records.ts';
import { createYamlError, type YamlError } from './error.ts';
import { MAX_YAML_DEPTH, type YamlEvents } from './events.ts';
import { formatKey, resolvePlainScalar, type Scalar, toJsonValue } from './scalars.ts';

export type FieldPath = readonly PropertyKey[];

/**
 * How plain scalars are resolved. `kubectl`: as in a manifest. `strict`: only `true` and `false` are booleans, and keys
 * keep their spelling. `text`: numbers keep their spelling too, so that 1.30 is not 1.3.
 */
export type ScalarMode = 'kubectl' | 'strict' | 'text';

export interface ConstructOptions {
  budget?: AliasBudget;
  /**
   * For a format of kubeling's own. With it, mappings follow the YAML specification: a duplicate key is an error, and
   * `<<` overrides no key. Without it the last value wins in both cases, as in kubectl.
   */
  getScalarMode?: (path: FieldPath) => ScalarMode;
}

const BASE_ALIAS_BUDGET = 4_000_000;
const ALIAS_BUDGET_PER_CHARACTER = 10;
/** The approximate JSON length of a node's punctuation. */
const NODE_COST = 4;

/** The number of characters that aliases may still add. All the documents and files of one input share it. */
export class AliasBudget {
  remaining = BASE_ALIAS_BUDGET;
}

/** Builds the value of each document. Every alias is expanded into a copy. Throws a YamlError. */
export function constructDocuments(parsed: YamlEvents, options: ConstructOptions = {}): unknown[] {
  return new ValueConstructor(parsed, options).constructAll();
}

class ValueConstructor {
  readonly #source: string;
  readonly #events: Event[];
  readonly #budget: AliasBudget;
  readonly #getScalarMode: ConstructOptions['getScalarMode'];
  /** Event indexes by anchor name. */
  readonly #anchors = new Map<string, number>();
  /** The event index that each alias resolved to when it was first read. An anchor can be redefined later. */
  readonly #aliasTargets = new Map<AliasEvent, number>();
  readonly #path: PropertyKey[] = [];
  #index = 0;
  #depth = 0;
  /** The outermost alias that is being expanded. */
  #alias: AliasEvent | undefined;

  constructor({ source, events }: YamlEvents, { budget = new AliasBudget(), getScalarMode }: ConstructOptions) {
    this.#source = source;
    this.#events = events;
    this.#budget = budget;
    this.#getScalarMode = getScalarMode;
    budget.remaining += ALIAS_BUDGET_PER_CHARACTER * source.length;
  }

  constructAll(): unknown[] {
    const documents: unknown[] = [];
    while (this.#index++ < this.#events.length) {
      documents.push(this.#constructNode());
      this.#index++;
    }
    return documents;
  }

  #constructNode(isKey = false): unknown {
    const index = this.#index++;
    const event = this.#events[index] as Exclude<Event, { type: typeof EVENT_ID.DOCUMENT | typeof EVENT_ID.POP }>;
    if (event.type === EVENT_ID.ALIAS) return this.#expandAlias(event, isKey);
    if (this.#alias) this.#spendBudget(event.type === EVENT_ID.SCALAR ? event.valueEnd - event.valueStart : 0);
    else if (event.anchorStart >= 0) this.#anchors.set(this.#source.slice(event.anchorStart, event.anchorEnd), index);
    if (event.type === EVENT_ID.SCALAR) return this.#constructScalar(event, isKey);
    if (isKey) throw this.#createError('a mapping key must be a scalar', event.start);
    if (++this.#depth > MAX_YAML_DEPTH) {
      throw this.#createError(`it is nested more than ${MAX_YAML_DEPTH} levels deep, or contains itself`, event.start);
    }
    const value = event.type === EVENT_ID.SEQUENCE ? this.#constructSequence() : this.#constructMapping();
    this.#depth--;
    this.#index++;
    return value;
  }

  #expandAlias(event: AliasEvent, isKey: boolean): unknown {
    const target =
      this.#aliasTargets.get(event) ?? this.#anchors.get(this.#source.slice(event.anchorStart, event.anchorEnd));
    if (target === undefined) throw this.#createError('an alias has no preceding anchor', event.anchorStart);
    this.#aliasTargets.set(event, target);
    const [nextIndex, outerAlias] = [this.#index, this.#alias];
    this.#index = target;
    this.#alias ??= event;
    const value = this.#constructNode(isKey);
    [this.#index, this.#alias] = [nextIndex, outerAlias];
    return value;
  }

  #spendBudget(length: number): void {
    this.#budget.remaining -= length + NODE_COST;
    if (this.#budget.remaining >= 0) return;
    throw this.#createError(
      `aliases expand to more than 4 MB plus ${ALIAS_BUDGET_PER_CHARACTER} times the size of the input`,
      0,
    );
  }

  #constructSequence(): unknown[] {
    const items: unknown[] = [];
    while (this.#events[this.#index]?.type !== EVENT_ID.POP) items.push(this.#constructChild(items.length));
    return items;
  }

  #constructChild(step: PropertyKey): unknown {
    if (!this.#getScalarMode) return this.#constructNode();
    this.#path.push(step);
    const value = this.#constructNode();
    this.#path.pop();
    return value;
  }

  #constructMapping(): Record<string, unknown> {
    const mapping: Record<string, unknown> = {};
    const ownKeys = this.#getScalarMode && new Set<string>();
    while (this.#events[this.#index]?.type !== EVENT_ID.POP) {
      const event = this.#events[this.#index] as ScalarEvent;
      const key = this.#constructNode(true) as string;
      if (key === '<<' && event.style === SCALAR_STYLE.PLAIN) {
        // In a list, earlier mappings take precedence.
        for (const merged of [this.#constructNode()].flat().reverse()) {
          if (!isRecord(merged)) throw this.#createError('<< needs a mapping or a list of them', event.valueStart);
          for (const [name, value] of Object.entries(merged)) if (!ownKeys?.has(name)) setField(mapping, name, value);
        }
        continue;
      }
      if (ownKeys?.has(key)) throw this.#createError('mapping keys must be unique', event.valueStart);
      ownKeys?.add(key);
      setField(mapping, key, this.#constructChild(key));
    }
    return mapping;
  }

  #constructScalar(event: ScalarEvent, isKey: boolean): unknown {
    const text = getScalarValue(this.#source, event);
    const value = event.tagStart < 0 ? this.#resolveUntagged(event, text, isKey) : this.#resolveTagged(event, text);
    if (typeof value === 'string') return value;
    if (Number.isNaN(value) || (isKey && value === null)) {
      throw this.#createError(`JSON cannot represent the ${isKey ? 'key' : 'value'} "${text}"`, event.valueStart);
    }
    return isKey ? formatKey(value, text) : toJsonValue(value);
  }

  #resolveUntagged({ style }: ScalarEvent, text: string, isKey: boolean): Scalar {
    const value = style === SCALAR_STYLE.PLAIN ? resolvePlainScalar(text) : text;
    if (typeof value === 'string') return value;
    const mode = this.#getScalarMode?.(this.#path) ?? 'kubectl';
    if (mode === 'kubectl') return value;
    if (typeof value === 'boolean' && !/^(true|false)$/i.test(text)) return text;
    return isKey || (mode === 'text' && typeof value !== 'boolean' && value !== null) ? text : value;
  }

  /** As in kubectl, a scalar with an unknown tag is a string. */
  #resolveTagged({ tagStart, tagEnd }: ScalarEvent, text: string): Scalar {
    const tag = this.#source.slice(tagStart, tagEnd).replace(/^!<tag:yaml\.org,2002:(.*)>$/, '!!$1');
    const createError = () => this.#createError(`the value is not a valid ${tag}`, tagStart);
    if (tag === '!!binary') {
      const base64 = text.replace(/[\r\n]/g, '');
      if (base64.length % 4 || !/^[A-Za-z\d+/]*={0,2}$/.test(base64)) throw createError();
      return Buffer.from(base64, 'base64').toString();
    }
    const isValid = TAG_CHECKS.get(tag);
    if (!isValid) return text;
    const value = resolvePlainScalar(text);
    if (!isValid(value)) throw createError();
    return tag === '!!float' ? Number(value) : value;
  }

  #createError(reason: string, offset: number): YamlError {
    return createYamlError(reason, this.#source, this.#alias?.anchorStart ?? offset);
  }
}

const TAG_CHECKS = new Map<string, (value: Scalar) => boolean>([
  ['!!null', (value) => value === null],
  ['!!bool', (value) => typeof value === 'boolean'],
  ['!!int', (value) => typeof value === 'bigint' || Number.isInteger(value)],
  ['!!float', (value) => typeof value === 'bigint' || typeof value === 'number'],
]);

function setField(mapping: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') mapping[key] = value;
  else Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true });
}
