import { NAME_PATTERN, NAME_RULE } from '../../support/names.ts';
import { parseQuantity } from '../../support/units.ts';
import type { Task } from './api.ts';
import { collectIssues, findDuplicates } from './issues.ts';
import { validatePolicies } from './policies.ts';

const QUALIFIED_NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const QUALIFIED_RULE = 'must be at most 63 letters, digits, hyphens, dots or underscores';

export function validateTasks(jobName: string, tasks: Task[]): string[] {
  return collectIssues(
    !QUALIFIED_NAME.test(jobName) && `metadata.name ${QUALIFIED_RULE}`,
    tasks.flatMap((task, index) => {
      const field = `spec.tasks[${index}]`;
      const podName = `${jobName}-${task.name}-${index}`;
      return collectIssues(
        !NAME_PATTERN.test(task.name ?? '')
          ? `${field}.name ${NAME_RULE}`
          : !QUALIFIED_NAME.test(podName) && `${field} makes the pod name ${podName}, which ${QUALIFIED_RULE}`,
        validatePolicies(task.policies, `${field}.policies`),
        validateTopologyPolicy(task, field),
      );
    }),
    findDuplicates(tasks.map(({ name }) => name)).map((name) => `spec.tasks has more than one task named ${name}`),
    validateDependencies(tasks),
  );
}

function validateTopologyPolicy({ topologyPolicy, template }: Task, field: string): string[] {
  if (!topologyPolicy || topologyPolicy === 'none') return [];
  // Templates have no schema, so the value can have any type. The apiserver reports an invalid one.
  const containers = [template?.spec?.initContainers, template?.spec?.containers].flat();
  return containers.flatMap((container) => {
    if (!container) return [];
    const { requests, limits } = container.resources ?? {};
    const cpus = parseQuantity((Object.keys(requests ?? {}).length ? requests : limits)?.cpu ?? '0');
    if (Number.isInteger(cpus) && cpus > 0) return [];
    return `${field}.topologyPolicy ${topologyPolicy} needs container ${container.name} to request whole CPUs`;
  });
}

/** Topological sort: repeatedly removes the tasks without dependencies. The remaining tasks depend on a cycle. */
export function validateDependencies(tasks: Task[]): string[] {
  const dependenciesByTask = new Map(tasks.map(({ name, dependsOn }) => [name, new Set(dependsOn?.name)]));
  const dependents = new Map(tasks.map(({ name }) => [name, [] as (string | undefined)[]]));
  const unknown: string[] = [];
  for (const [name, others] of dependenciesByTask) {
    for (const other of others) {
      if (dependents.has(other)) dependents.get(other)?.push(name);
      else unknown.push(`task ${name} dependsOn ${other}, which is not a task of this job`);
    }
  }
  if (unknown.length) return unknown;

  const independent = [...dependenciesByTask].filter(([, others]) => !others.size).map(([name]) => name);
  for (const name of independent) {
    dependenciesByTask.delete(name);
    for (const dependent of dependents.get(name) ?? []) {
      const others = dependenciesByTask.get(dependent);
      if (others?.delete(name ?? '') && !others.size) independent.push(dependent);
    }
  }
  return collectIssues(
    dependenciesByTask.size &&
      `dependsOn has a cycle, so ${[...dependenciesByTask.keys()].join(', ')} could never start`,
  );
}
