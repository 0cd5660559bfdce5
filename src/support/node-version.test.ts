import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NODE_MAJOR_VERSION } from './node-version.ts';

const readProjectFile = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

test('engines and the workflow name the Node.js version that the containers run', () => {
  expect(JSON.parse(readProjectFile('package.json')).engines.node).toMatch(`>=${NODE_MAJOR_VERSION}.`);
  expect(readProjectFile('.github/workflows/test.yml')).toContain(`image: node:${NODE_MAJOR_VERSION}-`);
});
