// Runs the linters and the type checker on the Go and Python clients, and on their examples.
import { join } from 'node:path';
import { execa } from 'execa';
import { installClientTools } from './client-tools.ts';
import { projectRoot } from './setup.ts';

const RUFF_ARGS = ['--config', 'clients/python/pyproject.toml', 'clients/python', 'examples/pytest'];
const GOLANGCI_ARGS = ['run', '--allow-parallel-runners', '--config', join(projectRoot, 'clients/go/.golangci.yml')];

const CHECKS = [
  { tools: 'go', directory: 'clients/go', command: ['golangci-lint', ...GOLANGCI_ARGS] },
  { tools: 'go', directory: 'examples/go', command: ['golangci-lint', ...GOLANGCI_ARGS] },
  { tools: 'python', directory: '.', command: ['ruff', 'check', ...RUFF_ARGS] },
  { tools: 'python', directory: '.', command: ['ruff', 'format', '--check', ...RUFF_ARGS] },
  { tools: 'mypy', directory: 'clients/python', command: ['mypy'] },
] as const;

for (const { tools, directory, command } of CHECKS) {
  const [program, ...args] = command;
  const env = await installClientTools(tools);
  const { failed, shortMessage } = await execa(program, args, {
    cwd: join(projectRoot, directory),
    env,
    stdio: 'inherit',
    reject: false,
  });
  if (!failed) continue;
  console.error(`${directory}: ${shortMessage}`);
  process.exitCode = 1;
}
