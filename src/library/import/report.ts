import type { KubeObject } from '../../kube/objects.ts';
import { describeObject } from '../../kube/origin.ts';
import { indentLines, UsageError } from '../../support/errors.ts';

/** The objects of one kind that were treated alike. */
export interface ImportNote {
  kind: string;
  reason: string;
  /** `NAMESPACE/NAME`, or the name alone. */
  names: string[];
}

export interface ImportReport {
  /** The number of imported objects, by kind. */
  imported: Record<string, number>;
  skipped: ImportNote[];
  changed: ImportNote[];
  /** Objects that the input refers to and does not contain. */
  added: ImportNote[];
  /** What the user must know before relying on the cluster. */
  warnings: string[];
}

type Category = 'skipped' | 'changed' | 'added';
type NamedObject = Pick<KubeObject, 'kind' | 'metadata'>;

const MAX_ISSUES_SHOWN = 10;

export const formatObjectName = ({ metadata: { namespace, name } }: Pick<KubeObject, 'metadata'>): string =>
  namespace ? `${namespace}/${name}` : name;

/** Collects what an import skips, changes and adds, and the issues that prevent it. */
export class ImportRecorder {
  readonly warnings: string[] = [];
  readonly #notes: Record<Category, Map<string, ImportNote>> = {
    skipped: new Map(),
    changed: new Map(),
    added: new Map(),
  };
  readonly #issues: string[] = [];

  addNote(category: Category, object: NamedObject, reason: string): void {
    const { kind } = object;
    const { names } = this.#notes[category].getOrInsert(`${kind} ${reason}`, { kind, reason, names: [] });
    const name = formatObjectName(object);
    if (names.at(-1) !== name) names.push(name);
  }

  addIssue(object: KubeObject, problem: string): void {
    this.#issues.push(`${describeObject(object)}: ${problem}`);
  }

  throwIfInvalid(advice = 'Fix the input, or remove those objects from it.'): void {
    if (this.#issues.length === 0) return;
    const lines = this.#issues.slice(0, MAX_ISSUES_SHOWN);
    if (this.#issues.length > lines.length) lines.push(`and ${this.#issues.length - lines.length} more`);
    throw new UsageError(`Cannot import the input:\n${indentLines(lines.join('\n'))}\nNothing was changed. ${advice}`);
  }

  buildReport(imported: NamedObject[]): ImportReport {
    const listNotes = (category: Category) =>
      [...this.#notes[category].values()].sort((left, right) => left.kind.localeCompare(right.kind));
    const kinds = [...Map.groupBy(imported, ({ kind }) => kind)].sort(([left], [right]) => left.localeCompare(right));
    return {
      imported: Object.fromEntries(kinds.map(([kind, { length }]) => [kind, length])),
      skipped: listNotes('skipped'),
      changed: listNotes('changed'),
      added: listNotes('added'),
      warnings: this.warnings,
    };
  }
}
