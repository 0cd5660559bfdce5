// Writes the references that are generated from the code. With --check it only reports which are out of date.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../setup.ts';
import { renderCommandReference } from './commands.ts';
import { jsonSchema, renderConfigReference } from './config.ts';

const files = {
  'cluster.schema.json': `${JSON.stringify(jsonSchema, null, 2)}\n`,
  'docs/config-reference.md': renderConfigReference(),
  'docs/cli-reference.md': await renderCommandReference(),
};

for (const [name, text] of Object.entries(files)) {
  const path = join(projectRoot, name);
  if (!process.argv.includes('--check')) writeFileSync(path, text);
  else if (!existsSync(path) || readFileSync(path, 'utf8') !== text) {
    console.error(`${name} is out of date. Run: npm run docs`);
    process.exitCode = 1;
  }
}
