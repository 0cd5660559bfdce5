import { isDeepStrictEqual } from 'node:util';
import { dump } from 'js-yaml';
import { KubelingError } from '../support/errors.ts';
import { constructDocuments } from '../yaml/construct.ts';
import { YamlError } from '../yaml/error.ts';
import { parseYamlEvents } from '../yaml/events.ts';
import { buildOutlines, findField, findLineStart, type Span, skipTrivia } from '../yaml/outline.ts';
import { KUBECONFIG_LISTS, type Kubeconfig } from './format.ts';

type List = (typeof KUBECONFIG_LISTS)[number];
type Entry = { name: string };

/** Changes to a kubeconfig. In each list, a name maps to its new entry, or to undefined to remove it. */
export type KubeconfigChanges = { [list in List]?: Map<string, Entry | undefined> } & { currentContext?: string };

interface Splice {
  start: number;
  end: number;
  text: string;
  /** It is ordered after other insertions at the same offset. */
  last?: boolean;
}

const CURRENT = 'current-context';

/** A kubeconfig's text. Changes are splices, so that every other character is preserved. */
export class KubeconfigText {
  readonly config: Kubeconfig;
  readonly #path: string;
  readonly #source: string;
  readonly #root: Span;
  readonly #newline: string;

  constructor(text: string, path: string) {
    this.#path = path;
    this.#newline = text.includes('\r\n') ? '\r\n' : '\n';
    let parsed = parseText(text, path);
    if (isEmptyDocument(parsed.value)) {
      if (!parsed.documents.every(isEmptyDocument)) {
        throw createParseError(
          path,
          'its first YAML document is empty, and kubectl ignores the others. Remove the extra `---`',
        );
      }
      const comments = text.match(/^\s*#.*/gm) ?? [];
      parsed = parseText([...comments, 'apiVersion: v1', 'kind: Config', ''].join(this.#newline), path);
    }
    const [root] = buildOutlines(parsed.text, parsed.syntax);
    if (root?.kind !== 'mapping') throw createParseError(path, 'it is not a mapping of fields');
    this.config = parsed.value as Kubeconfig;
    const invalidList = KUBECONFIG_LISTS.find((list) => !Array.isArray(this.config[list] ?? []));
    if (invalidList) throw createParseError(path, `\`${invalidList}\` is not a list`);
    this.#source = parsed.text;
    this.#root = root;
  }

  /** Returns the changed text, after parsing it again and comparing it with the expected value. */
  applyChanges(changes: KubeconfigChanges): string {
    const splices = KUBECONFIG_LISTS.flatMap((list) => this.#changeList(list, changes[list]));
    if (changes.currentContext !== undefined) splices.push(this.#setCurrentContext(changes.currentContext));
    let text = '';
    let position = 0;
    for (const splice of splices.sort(
      (a, b) => a.start - b.start || a.end - b.end || Number(!!a.last) - Number(!!b.last),
    )) {
      text += this.#source.slice(position, splice.start) + splice.text.replaceAll('\n', this.#newline);
      position = Math.max(position, splice.end);
    }
    text += this.#source.slice(position);
    if (!this.#parsesTo(text, changes)) {
      throw createParseError(
        this.#path,
        'it cannot be changed without changing other entries, as when its lists are YAML aliases',
      );
    }
    return text;
  }

  #parsesTo(text: string, changes: KubeconfigChanges): boolean {
    const expected: Record<string, unknown> = { ...this.config };
    if (changes.currentContext !== undefined) expected[CURRENT] = changes.currentContext;
    for (const list of KUBECONFIG_LISTS) {
      const entries: Entry[] = this.config[list] ?? [];
      expected[list] = [
        ...entries.filter((entry) => !changes[list]?.has(entry?.name)),
        ...listAddedEntries(changes[list]),
      ];
    }
    try {
      const actual = parseText(text, this.#path).value as Kubeconfig;
      for (const list of KUBECONFIG_LISTS) actual[list] ??= [];
      return isDeepStrictEqual(actual, expected);
    } catch {
      return false;
    }
  }

  #changeList(list: List, changes: KubeconfigChanges[List]): Splice[] {
    const entries: Entry[] = this.config[list] ?? [];
    const isRemoved = entries.map((entry) => changes?.has(entry?.name) ?? false);
    const additions = listAddedEntries(changes);
    if (additions.length === 0 && !isRemoved.includes(true)) return [];

    const field = this.#findField(list);
    const renderFlowList = () => `[${additions.map((entry) => JSON.stringify(entry)).join(', ')}]`;
    if (!field)
      return [this.#addField(list, this.#root.flow ? ` ${renderFlowList()}` : this.#renderBlockItems(additions))];
    const { afterColon, value } = field;
    if (value.kind !== 'sequence') {
      if (this.#root.flow)
        return [{ start: afterColon, end: Math.max(afterColon, value.end), text: ` ${renderFlowList()}` }];
      const end = Math.max(afterColon, value.end);
      return [
        { start: afterColon, end, text: '' },
        createInsertion(this.#findLineEnd(end), this.#renderBlockItems(additions)),
      ];
    }
    if (value.flow) return this.#changeFlowList(value, isRemoved, additions);

    const splices = value.children.flatMap((item, index) => {
      if (!isRemoved[index]) return [];
      const previous = value.children[index - 1];
      const dash = previous ? skipTrivia(this.#source, previous.end, ':') : value.start;
      return {
        start: findLineStart(this.#source, dash) - this.#newline.length,
        end: this.#findLineEnd(item.end),
        text: '',
      };
    });
    const emptied = additions.length === 0 && !isRemoved.includes(false);
    if (emptied) return [createInsertion(afterColon, ' null'), ...splices];
    return [...splices, createInsertion(this.#findLineEnd(value.end), this.#renderBlockItems(additions, value))];
  }

  #changeFlowList({ start, children: items }: Span, isRemoved: boolean[], additions: Entry[]): Splice[] {
    const lastKept = isRemoved.lastIndexOf(false);
    // An item is removed with the following comma, or with the preceding one if no retained item follows.
    const splices = items.flatMap((item, index) => {
      if (!isRemoved[index]) return [];
      if (index < lastKept) return { start: item.start, end: skipTrivia(this.#source, item.end) + 1, text: '' };
      return { start: items[index - 1]?.end ?? item.start, end: item.end, text: '' };
    });
    const text = additions.map((entry, index) => (lastKept >= 0 || index ? ', ' : '') + JSON.stringify(entry)).join('');
    return [...splices, createInsertion(items[lastKept]?.end ?? start + 1, text)];
  }

  #setCurrentContext(name: string): Splice {
    const text = this.#root.flow || !name ? JSON.stringify(name) : dump(name, { lineWidth: -1 }).trimEnd();
    const field = this.#findField(CURRENT);
    if (!field) return this.#addField(CURRENT, ` ${text}`);
    const { afterColon, value } = field;
    if (value.start === value.end) return createInsertion(afterColon, ` ${text}`);
    const quoted = this.#source[value.start] === '"' && value.end - value.start > 2;
    return { start: value.start, end: value.end, text: quoted ? JSON.stringify(name) : text };
  }

  #findField(name: string): { afterColon: number; value: Span } | undefined {
    const field = findField(this.#source, this.#root, name);
    return field && { afterColon: skipTrivia(this.#source, field.key.end) + 1, value: field.value };
  }

  #addField(name: string, value: string): Splice {
    const root = this.#root;
    const splice = root.flow
      ? createInsertion(root.children.at(-1)?.end ?? root.end, `, "${name}":${value}`)
      : createInsertion(this.#findLineEnd(root.end), `\n${this.#getIndent(root)}${name}:${value}`);
    return { ...splice, last: true };
  }

  /** Renders entries for insertion at the end of a line, each line preceded by a line break. */
  #renderBlockItems(entries: Entry[], within = this.#root): string {
    if (entries.length === 0) return '';
    const lines = dump(entries, { lineWidth: -1, seqNoIndent: true }).trimEnd().split('\n');
    return lines.map((line) => `\n${this.#getIndent(within)}${line}`).join('');
  }

  #getIndent({ start }: Span): string {
    return ' '.repeat(start - findLineStart(this.#source, start));
  }

  /** The end of the line that holds the character before `position`. */
  #findLineEnd(position: number): number {
    const feed = this.#source.indexOf('\n', position - 1);
    if (feed < 0) return this.#source.length;
    return this.#source[feed - 1] === '\r' ? feed - 1 : feed;
  }
}

const createInsertion = (position: number, text: string): Splice => ({ start: position, end: position, text });

const listAddedEntries = (changes: KubeconfigChanges[List]): Entry[] =>
  [...(changes?.values() ?? [])].filter((entry) => !!entry);

const isEmptyDocument = (value: unknown): boolean => isDeepStrictEqual(value ?? {}, {});

function parseText(text: string, path: string) {
  try {
    const syntax = parseYamlEvents(text);
    const documents = constructDocuments(syntax);
    // kubectl reads only the first document.
    return { text, syntax, documents, value: documents[0] };
  } catch (error) {
    throw error instanceof YamlError ? createParseError(`${path}:${error.line}`, error.message) : error;
  }
}

const createParseError = (where: string, reason: string) =>
  new KubelingError(
    `Cannot use the kubeconfig ${where}: ${reason}.\nIt was left as it is. Fix it, or choose another file with --kubeconfig.`,
  );
