import { getClusterVariables } from '../library/command-environment.ts';

/** A test sets these for its own cluster. A helper process that inherited them would count as a client of that cluster. */
const FIXED_VARIABLES = new Set(Object.keys(getClusterVariables({ name: '', kubeconfigPath: '' })));

/** Makes this process's environment that of the client, whose tests change theirs after they start the server. */
export function importEnvironment(environment: Record<string, string> | undefined): void {
  if (!environment) return;
  for (const name of new Set(Object.keys({ ...process.env, ...environment })).difference(FIXED_VARIABLES)) {
    if (Object.hasOwn(environment, name)) process.env[name] = environment[name];
    else delete process.env[name];
  }
}
