import type { ControlPlane } from '../../cluster/control-plane.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import type { SimulatorConfig } from '../../support/simulation.ts';

function readConfigFile(spec: ComponentSpec | undefined, name: string) {
  const file = spec?.files[name];
  return file && 'text' in file ? JSON.parse(file.text) : undefined;
}

export const readSimulatorConfig = ({ specs }: ControlPlane): SimulatorConfig | undefined =>
  readConfigFile(
    specs.find(({ name }) => name === 'simulator'),
    'simulator.json',
  );

/** Returns the components that are a kube-scheduler. */
export const listSchedulers = ({ specs }: ControlPlane): ComponentSpec[] =>
  specs.filter(({ program }) => program.name === 'kube-scheduler');

/** Returns the values of `spec.schedulerName` that those components serve. */
export const listSchedulerNames = (controlPlane: ControlPlane): Set<string> =>
  new Set(
    listSchedulers(controlPlane).flatMap((spec) => {
      const config = readConfigFile(spec, 'scheduler.yaml') ?? {};
      const profiles: { schedulerName?: string }[] = config.profiles ?? [config];
      return profiles.map(({ schedulerName = 'default-scheduler' }) => schedulerName);
    }),
  );
