import { createParser } from '../../src/cli/parser.ts';

const getHelp = (words: string[]) =>
  new Promise<string>((resolve) => {
    createParser([])
      .wrap(120)
      .parse([...words, '--help'], {}, (_error, _argv, help) => resolve(help));
  });

/** The help of every command below these words that has a handler. */
async function renderSections(words: string[]): Promise<string[]> {
  const help = await getHelp(words);
  const listed = /^Commands:\n((?: .*\n)+)/m.exec(help)?.[1] ?? '';
  const prefix = ['  kubeling', ...words].join(' ');
  const next = [...new Set([...listed.matchAll(new RegExp(`^${prefix} ([a-z-]+)`, 'gm'))].map(([, word]) => word))];
  if (!help.includes('Examples:')) throw new Error(`The help of kubeling ${words.join(' ')} has no example.`);
  // The parser answers an unknown command with the root's help.
  if (words.length > 0 && !help.startsWith(prefix.trim())) throw new Error(`${prefix.trim()} has no help of its own.`);
  const own = help.replace(/^ +(--version|--verbose|-h, --help) .*\n/gm, '').replace(/^Options:\n\n/m, '');
  const isGroup = next.length > 0 && !/^(Positionals|Options):/m.test(own);
  const all = isGroup ? [] : [`## ${words.join(' ')}\n\n\`\`\`text\n${own}\n\`\`\`\n`];
  for (const word of next) all.push(...(await renderSections([...words, word])));
  return all;
}

export const renderCommandReference = async () => `# Command reference

Generated from the commands' own help by \`npm run docs\`.

Results go to stdout, and progress to stderr. The exit code is 0 when the work is done, 1 when it failed, 2 for wrong
usage and 130 after Ctrl-C. Every command takes \`--verbose\`, which logs each step, wait and subprocess.

${(await renderSections([])).join('\n')}`;
