import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { omitManagedFields } from './client.ts';

test('omitManagedFields removes only that field, whatever the strings of a pod contain', async () => {
  const text = fc.oneof(fc.string(), fc.constantFrom('managedFields', 'spec', ',"managedFields":[', '}]},"spec":{'));
  const strings = fc.dictionary(text, text, { noNullPrototype: true });
  const entry = fc.record({ manager: text, fieldsV1: fc.constant({ 'f:spec': { 'f:containers': {} } }) });
  const managedFields = fc.option(fc.array(entry, { minLength: 1, maxLength: 3 }), { nil: undefined });
  const property = fc.property(strings, managedFields, (labels, managedFields) => {
    const serialize = (metadata: object) =>
      JSON.stringify({ type: 'ADDED', object: { metadata, spec: { nodeSelector: labels, containers: [{}] } } });
    expect(omitManagedFields(serialize({ name: 'a', labels, managedFields }))).toBe(serialize({ name: 'a', labels }));
  });
  await fc.assert(property, { seed: 1 });
});
