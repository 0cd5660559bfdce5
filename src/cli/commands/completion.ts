import type { Argv } from 'yargs';
import { defineCommand } from '../command.ts';

export const createCompletionCommand = (parser: Argv) =>
  defineCommand({
    command: 'completion',
    describe: 'Print a script that completes commands in bash or zsh',
    builder: (yargs) =>
      yargs.example('source <($0 completion)', 'For this shell. Put the line in ~/.bashrc or ~/.zshrc to keep it'),
    handler: () => void parser.showCompletionScript(),
  });
