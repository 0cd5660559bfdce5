// The flags and the output that `import`, `get placement` and `what-if` share.
import type { ReportTable } from '../library/placement/tables.ts';
import { UsageError } from '../support/errors.ts';
import { defineOutputOption, defineStringOption, nameOption } from './options.ts';
import { formatTable } from './table.ts';

export const reportOptions = {
  ...nameOption,
  ...defineOutputOption(['table', 'json']),
  timeout: {
    ...defineStringOption('How long scheduling may take to become idle'),
    defaultDescription: "the cluster's timeout",
  },
} as const;

export const pageOption = { out: defineStringOption('Also write a page with a map of the nodes to this .html file') };

export async function createPageWriter(path: string | undefined): Promise<((page: string) => void) | undefined> {
  if (path === undefined) return undefined;
  if (!/\.html?$/i.test(path)) throw new UsageError(`--out ${path} must end in .html. For the data, use -o json.`);
  return (await import('../library/file-writer.ts')).createFileWriter(path);
}

export function formatReportTable({ title, header, rows }: ReportTable): string {
  return `${formatTable([`${title}:`], [])}\n${formatTable(header, rows)}`;
}

/** Prints `report` as JSON, or `paragraphs` with blank lines between them. */
export function printReport(format: string, report: object, paragraphs: string[]): void {
  console.log(format === 'json' ? JSON.stringify(report, null, 2) : paragraphs.join('\n\n'));
}
