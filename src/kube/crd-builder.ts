// Builds the CustomResourceDefinitions that kubeling supplies in place of a project's own.
import type { KubeObject } from './objects.ts';
import type { Resource } from './resources.ts';

export const stringSchema = { type: 'string' };
export const integerSchema = { type: 'integer', format: 'int32' };
export const booleanSchema = { type: 'boolean' };
export const freeFormSchema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
export const defineArray = (items: object): object => ({ type: 'array', items });
export const defineMap = (additionalProperties: object): object => ({ type: 'object', additionalProperties });
export const defineObject = (properties: Record<string, object>): object => ({ type: 'object', properties });

/** Only a controller writes a status, so fields that are not named here are kept. */
export const defineStatus = (properties: Record<string, object>): object => ({ ...freeFormSchema, properties });

interface Definition {
  spec: object;
  status: object;
  subresources?: object;
  columns: Record<string, string>;
}

export function defineCrd(resource: Resource, { spec, status, subresources, columns }: Definition): KubeObject {
  const { apiVersion, kind, plural, shortNames, namespaced } = resource;
  const [group, version] = apiVersion.split('/');
  const additionalPrinterColumns = [
    ...Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath, type: 'string' })),
    { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' },
  ];
  const schema = { openAPIV3Schema: defineObject({ spec, status }) };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, plural, shortNames },
      versions: [{ name: version, served: true, storage: true, schema, subresources, additionalPrinterColumns }],
    },
  };
}
