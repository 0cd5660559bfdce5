import * as z from 'zod';
import { clusterSchema } from '../../src/config/schema/cluster.ts';

/** The part of JSON Schema that zod generates for the config. */
interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties: Record<string, Schema>;
  additionalProperties: Schema;
}

const { properties, ...rest } = z.toJSONSchema(clusterSchema, {
  io: 'input',
  target: 'draft-7',
  unrepresentable: 'any',
  override({
    zodSchema: {
      _zod: { def },
    },
    jsonSchema: field,
  }) {
    // zod omits the default of a field that it transforms.
    if (def.type === 'default' && typeof def.defaultValue === 'string') field.default = def.defaultValue;
  },
}) as unknown as Schema;
const { default: _byPlatform, ...runtime } = properties.runtime;

export const jsonSchema = {
  title: 'kubeling cluster',
  ...rest,
  // Editors read an unquoted 1.30 as a number. kubeling keeps its text.
  properties: { ...properties, runtime, kubeVersion: { ...properties.kubeVersion, type: ['string', 'number'] } },
};

const listAlternatives = (schema: Schema): Schema[] => schema.anyOf?.flatMap(listAlternatives) ?? [schema];

function formatType(schema: Schema): string {
  const names = listAlternatives(schema).flatMap((each) => {
    const values = each.enum ?? (each.const === undefined ? undefined : [each.const]);
    if (values) return values.filter(Boolean).map((value) => `\`${value}\``);
    return [each.type ?? 'any'].flat().map((type) => ({ object: 'map', array: 'list', string: 'text' })[type] ?? type);
  });
  return [...new Set(names)].join(', ').replace('text, number, boolean', 'text');
}

function renderRows(fields: Record<string, Schema>, prefix = ''): string[] {
  return Object.entries(fields).flatMap(([name, schema]) => {
    const isEmpty = schema.default === undefined || ['{}', '[]'].includes(JSON.stringify(schema.default));
    const cells = [
      `\`${prefix}${name}\``,
      formatType(schema),
      isEmpty ? '' : `\`${schema.default}\``,
      schema.description,
    ];
    const inner = listAlternatives(schema).flatMap((each) => [
      ...renderRows(each.properties ?? {}, `${prefix}${name}.`),
      ...renderRows(each.items?.properties ?? {}, `${prefix}${name}[].`),
    ]);
    return [...(schema.description ? [`| ${cells.join(' | ')} |`] : []), ...inner];
  });
}

const renderTable = (title: string, fields: Record<string, Schema>) =>
  `## ${title}\n\n| Field | Type | Default | Meaning |\n| --- | --- | --- | --- |\n${renderRows(fields).join('\n')}\n`;

export function renderConfigReference() {
  const { components, $schema: _editorHint, ...cluster } = jsonSchema.properties as Record<string, Schema>;
  const common = components.properties.etcd.properties;
  const scheduler = components.properties['kube-scheduler'];
  const getExtraProperties = ({ properties }: Schema, known = common) =>
    Object.fromEntries(Object.entries(properties).filter(([name]) => !(name in known)));
  return [
    '# Configuration reference\n\nGenerated from the schema by `npm run docs`. Every field is optional. [Configuration](configuration.md) has examples.\n',
    renderTable('The cluster', cluster),
    renderTable('Every component, under `components.NAME`', common),
    renderTable('kube-apiserver', getExtraProperties(components.properties['kube-apiserver'])),
    renderTable('kube-controller-manager', getExtraProperties(components.properties['kube-controller-manager'])),
    renderTable('kube-scheduler, bin-packing-scheduler and further schedulers', getExtraProperties(scheduler)),
    renderTable('Components of your own', getExtraProperties(components.additionalProperties, scheduler.properties)),
  ].join('\n');
}
