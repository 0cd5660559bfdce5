import type { ComponentSpec } from '../spec/component.ts';
import { getFlagValue } from './flags.ts';

/** The names in `--controllers`, before and from 1.28. */
const CONTROLLER_NAMES = {
  garbageCollector: ['garbagecollector', 'garbage-collector-controller'],
  resourceQuota: ['resourcequota', 'resourcequota-controller'],
  serviceAccount: ['serviceaccount', 'serviceaccount-controller'],
};

/** Returns whether the controller-manager of `spec` runs a controller that is enabled by default. */
export function runsController(spec: ComponentSpec, controller: keyof typeof CONTROLLER_NAMES): boolean {
  const controllers = (getFlagValue(spec, 'controllers') ?? '*').split(',');
  const named = controllers.find((each) => CONTROLLER_NAMES[controller].includes(each.replace(/^-/, '')));
  return named ? !named.startsWith('-') : controllers.includes('*');
}
