import { UsageError } from '../../support/errors.ts';
import { OUTCOMES, type Outcome } from '../../support/simulation.ts';
import { defineCommand } from '../command.ts';
import { parseIntegerFlag } from '../integer-flag.ts';
import { defineRepeatableOption, defineStringOption, nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

const SCRIPT_OPTIONS = {
  outcome: { ...defineStringOption('What the containers do'), choices: OUTCOMES },
  'start-delay': defineStringOption('How long a pod stays Pending on its node'),
  'run-time': defineStringOption('How long a container runs before it exits'),
  'restart-delay': defineStringOption('The first back-off of a container that keeps exiting'),
  'stop-delay': defineStringOption('How long a deleted pod takes to stop'),
  'exit-code': defineStringOption('The code with which a container exits'),
  logs: defineStringOption('What `kubectl logs` prints'),
  cpu: defineStringOption("A pod's CPU usage"),
  memory: defineStringOption("A pod's memory usage"),
  'kubelet-checks': { type: 'boolean', describe: 'Fail pods where a kubelet would. Disable with --no-kubelet-checks' },
  creates: defineRepeatableOption('A manifest to apply when a matching container starts'),
} as const;

function parseLabels(selector: string): Record<string, string> {
  const parseRequirement = (requirement: string) => {
    const [, key, value] = /^\s*([\w./-]+)\s*==?\s*([\w.-]*)\s*$/.exec(requirement) ?? [];
    if (key) return [key, value];
    throw new UsageError(`--selector takes KEY=VALUE pairs separated by commas, not ${JSON.stringify(requirement)}.`);
  };
  return Object.fromEntries(selector.split(',').map(parseRequirement));
}

export const simulateCommand = defineCommand({
  command: 'simulate',
  describe: 'Script how the matching pods behave, until the rule is removed or the cluster is reset',
  builder: (yargs) =>
    yargs
      .options({
        ...nameOption,
        namespace: { ...defineStringOption('Match only pods in this namespace'), alias: 'n' },
        selector: {
          ...defineStringOption('Match only pods with these labels, such as app=web,tier=front'),
          alias: 'l',
        },
        image: defineStringOption('Match only containers with this image'),
        ...SCRIPT_OPTIONS,
        remove: defineStringOption('Remove the rule with this ID, and fail if it never matched a pod'),
      })
      .conflicts('remove', ['namespace', 'selector', 'image', ...Object.keys(SCRIPT_OPTIONS)])
      .example('$0 simulate -l app=web --outcome crash-loop', 'Make the pods of an app crash')
      .example('$0 simulate --remove 3fa85f64', 'Remove a rule by the ID that was printed for it'),
  handler: (argv) => {
    const { remove: id, selector, exitCode } = argv;
    if (id !== undefined) {
      return withCluster(argv, async ({ session }) => {
        const { removePodRule } = await import('../../library/simulation/simulate.ts');
        if (!(await removePodRule(session.controlPlane, id)))
          throw new UsageError(`There is no pod rule with the ID ${id}.`);
        console.log(`Removed the rule ${id}.`);
      });
    }
    if (Object.keys(SCRIPT_OPTIONS).every((flag) => argv[flag] === undefined)) {
      throw new UsageError('Give at least one flag that scripts the pods, such as --outcome crash-loop.');
    }
    const {
      namespace,
      image,
      startDelay,
      runTime,
      restartDelay,
      stopDelay,
      logs,
      cpu,
      memory,
      kubeletChecks,
      creates,
    } = argv;
    const rule = {
      ...{ namespace, image, startDelay, runTime, restartDelay, stopDelay, logs, cpu, memory, kubeletChecks, creates },
      labels: selector === undefined ? undefined : parseLabels(selector),
      outcome: argv.outcome as Outcome | undefined,
      exitCode: exitCode === undefined ? undefined : parseIntegerFlag('exit-code', exitCode),
    };
    return withCluster(argv, async (cluster) => {
      const simulation = await cluster.simulate(rule);
      cluster.keepPodRules();
      console.log(`Added the rule ${simulation.id}. To remove it, pass --remove ${simulation.id}.`);
    });
  },
});
