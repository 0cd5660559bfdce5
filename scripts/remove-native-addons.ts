// dockerode depends on ssh2, whose install scripts compile two optional native addons. kubeling rejects SSH endpoints,
// so the packed copy of dockerode (bundleDependencies) omits the addons, and an install compiles nothing.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from './setup.ts';

const modulesDirectory = join(projectRoot, 'node_modules');
for (const path of ['cpu-features', 'nan', 'ssh2/lib/protocol/crypto/build']) {
  rmSync(join(modulesDirectory, path), { recursive: true, force: true });
}
for (const name of ['ssh2', 'protobufjs']) {
  const manifestPath = join(modulesDirectory, name, 'package.json');
  const {
    scripts: _scripts,
    optionalDependencies: _addons,
    ...manifest
  } = JSON.parse(readFileSync(manifestPath, 'utf8'));
  writeFileSync(manifestPath, JSON.stringify(manifest, null, 2));
}
