import type { InferredOptionTypes, Options } from 'yargs';
import { DEFAULT_KUBE_VERSION, PRESETS, RUNTIMES, SOURCES } from '../library/choices.ts';
import type { Settings } from '../library/settings.ts';

/** If the flag is repeated, the last value is used. */
const takeLast = <T>(value: T | T[]): T => (Array.isArray(value) ? (value.at(-1) as T) : value);

export const defineStringOption = (describe: string) =>
  ({ type: 'string', requiresArg: true, coerce: takeLast<string>, describe }) as const;
const defineChoiceOption = <Choice extends string>(choices: readonly Choice[], describe: string) =>
  ({ type: 'string', requiresArg: true, coerce: takeLast<Choice>, choices, describe }) as const;
export const defineRepeatableOption = (describe: string) =>
  ({ type: 'string', array: true, requiresArg: true, describe }) as const;

export const nameOption = { name: { ...defineStringOption('The cluster'), defaultDescription: 'default' } } as const;

export const defineOutputOption = <Choice extends string>(choices: readonly [Choice, ...Choice[]]) =>
  ({ output: { ...defineChoiceOption(choices, 'The output format'), alias: 'o', default: choices[0] } }) as const;

/** The flags that decide which programs a cluster runs. */
export const artifactOptions = {
  config: defineStringOption('A config file. Flags win over it'),
  runtime: {
    ...defineChoiceOption(RUNTIMES, 'How components run'),
    defaultDescription: 'binary on Linux, else docker',
  },
  'kube-version': {
    ...defineStringOption('A release, or a minor such as 1.30'),
    defaultDescription: DEFAULT_KUBE_VERSION,
  },
  source: defineChoiceOption(SOURCES, 'Take binaries from this source alone'),
  'real-nodes': defineStringOption('How many nodes that run containers. Implies --runtime docker'),
  prometheus: { type: 'boolean', describe: 'Run a Prometheus that scrapes the components' },
} as const satisfies Record<string, Options>;

export const createOptions = {
  ...artifactOptions,
  nodes: { ...defineStringOption('How many simulated nodes'), defaultDescription: '1, or 0 with --real-nodes' },
  preset: {
    ...defineChoiceOption(PRESETS, 'Tuned for tests, as production installers set it, or only etcd and the apiserver'),
    defaultDescription: 'fast',
  },
  manifests: defineRepeatableOption('A file or directory to apply before the cluster counts as ready. Repeatable'),
  'from-snapshot': defineStringOption('Start from this snapshot'),
  kubeconfig: defineStringOption('The kubeconfig to merge into, in place of the one that kubectl uses'),
  'feature-gates': defineRepeatableOption('Gates for all components: A=true,B=false'),
  'extra-args': defineRepeatableOption('COMPONENT=FLAG=VALUE sets a flag, and COMPONENT=FLAG- removes one. Repeatable'),
  timeout: { ...defineStringOption('How long components may take to become ready'), defaultDescription: '2m' },
  retain: { type: 'boolean', describe: 'After a failure, keep the stopped cluster and its logs' },
  'host-kubeconfig': defineStringOption("The kubernetes runtime's host cluster"),
  'host-context': defineStringOption("The host's context in that file"),
  'host-namespace': defineStringOption("The host's namespace to run in"),
  'host-access': defineChoiceOption(
    ['port-forward', 'node-port', 'load-balancer'],
    'How the apiserver is reached on the host',
  ),
} as const satisfies Record<string, Options>;

export type SettingsFlags = Partial<InferredOptionTypes<typeof createOptions & typeof nameOption>>;

export async function loadSettingsFromFlags(flags: SettingsFlags): Promise<Settings> {
  const [{ loadSettings }, { convertFlagsToConfig }] = await Promise.all([
    import('../library/settings.ts'),
    import('./flag-config.ts'),
  ]);
  return loadSettings(convertFlagsToConfig(flags), 'the command line');
}

/** Returns the arguments after `--`. */
export const getTrailingCommand = (argv: Record<string, unknown>): string[] =>
  ((argv['--'] ?? []) as unknown[]).map(String);
