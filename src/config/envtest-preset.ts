// `preset: envtest` has the defaults of controller-runtime's pkg/internal/testing/controlplane/apiserver.go.
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../support/names.ts';
import { getValueAtPath } from './field-path.ts';
import type { Settings } from './schema/cluster.ts';
import type { ValidationIssue } from './validation.ts';

const SERVICE_SUBNET = '10.0.0.0/24';
/** It rejects a pod until a controller has created its service account. */
const DISABLED_PLUGIN = 'ServiceAccount';

/** Applies the preset's defaults to `settings`, except to the fields that the `given` config sets. */
export function applyEnvtestPreset(settings: Omit<Settings, 'origins'>, given: unknown): ValidationIssue[] {
  const { components } = settings;
  for (const name of [CONTROLLER_MANAGER, SCHEDULER, 'simulator'])
    components[name] = { ...components[name], enabled: components[name]?.enabled ?? false };
  const { enableAdmissionPlugins = [], disableAdmissionPlugins = [] } = components[APISERVER] ?? {};
  if (![...enableAdmissionPlugins, ...disableAdmissionPlugins].includes(DISABLED_PLUGIN)) {
    components[APISERVER] = {
      ...components[APISERVER],
      disableAdmissionPlugins: [DISABLED_PLUGIN, ...disableAdmissionPlugins],
    };
  }
  // The subnets must agree in their IP families, so a config that sets one keeps kubeling's other defaults.
  if (getValueAtPath(given, ['networking']) === undefined)
    settings.networking = { ...settings.networking, serviceSubnet: SERVICE_SUBNET };
  if (components.simulator?.enabled) return [];
  const problem = 'needs the simulator, which `preset: envtest` does not run. Remove it, or choose another preset';
  return (['nodes', 'podRules'] as const)
    .filter((field) => getValueAtPath(given, [field]) !== undefined)
    .map((field) => ({ path: [field], problem }));
}
