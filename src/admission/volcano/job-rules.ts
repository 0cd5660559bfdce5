import { parseArgs } from 'node:util';
import type { ApiClient } from '../../kube/api.ts';
import { formatSuggestion } from '../../support/suggest.ts';
import type { AdmissionRequest } from '../../webhook/review.ts';
import { DEFAULT_QUEUE, type Job, type JobSpec, type Volume } from './api.ts';
import { collectIssues, findDuplicates } from './issues.ts';
import { validateJobUpdate } from './job-update.ts';
import { validatePodTemplates } from './pod-templates.ts';
import { validatePolicies } from './policies.ts';
import { validateQueueIsOpen } from './queues.ts';
import { validateTasks } from './tasks.ts';

const PLUGINS = ['ssh', 'env', 'svc', 'tensorflow', 'mpi', 'pytorch'];
const SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const createJobValidator =
  (api: ApiClient) =>
  async ({ metadata, spec = {} }: Job, request: AdmissionRequest<Job>): Promise<string[]> => {
    const counts = validateCounts(spec);
    if (request.oldObject) return [...counts, ...validateJobUpdate(request.oldObject.spec ?? {}, spec)];

    const { tasks = [], maxRetry = 0, ttlSecondsAfterFinished = 0 } = spec;
    const remoteIssues = await Promise.all([
      validateQueueIsOpen(api, spec.queue || DEFAULT_QUEUE),
      validatePodTemplates(api, tasks, request),
    ]);
    return collectIssues(
      counts,
      maxRetry < 0 && 'spec.maxRetry must be at least 0',
      ttlSecondsAfterFinished < 0 && 'spec.ttlSecondsAfterFinished must be at least 0',
      !tasks.length && 'spec.tasks must have at least one task',
      validateTasks(metadata.name, tasks),
      validatePlugins(spec),
      validatePolicies(spec.policies, 'spec.policies'),
      validateVolumes(spec.volumes),
      ...remoteIssues,
    );
  };

function validateCounts({ tasks = [], minAvailable = 0 }: JobSpec): string[] {
  const checkRange = (field: string, value: number, maximum: number, limit: string) =>
    (value < 0 || value > maximum) && `${field} is ${value}, but must be from 0 to ${limit}, ${maximum}`;
  const total = tasks.reduce((sum, { replicas = 0 }) => sum + replicas, 0);
  return collectIssues(
    checkRange('spec.minAvailable', minAvailable, total, 'the replicas of all tasks'),
    tasks.map(({ replicas = 0, minAvailable = 0 }, index) =>
      replicas < 0
        ? `spec.tasks[${index}].replicas must be at least 0`
        : checkRange(`spec.tasks[${index}].minAvailable`, minAvailable, replicas, 'its replicas'),
    ),
  );
}

function validatePlugins({ plugins = {}, tasks = [] }: JobSpec): string[] {
  const unknown = Object.keys(plugins)
    .filter((name) => !PLUGINS.includes(name))
    .map((name) => `spec.plugins.${name} is not a plugin. ${formatSuggestion(name, PLUGINS)}`);
  if (!plugins.mpi) return unknown;

  const { values } = parseArgs({
    // Go reads -master as --master.
    args: plugins.mpi.map((arg) => arg.replace(/^-(?!-)/, '--')),
    options: { master: { type: 'string', default: 'master' }, worker: { type: 'string', default: 'worker' } },
    strict: false,
  });
  const missing = (['master', 'worker'] as const)
    .filter((role) => !tasks.some(({ name }) => name === values[role]))
    .map((role) => `spec.plugins.mpi needs a task named ${values[role]}, or --${role}=TASK among its arguments`);
  return [...unknown, ...missing];
}

function validateVolumes(volumes: Volume[] = []): string[] {
  return collectIssues(
    volumes.flatMap(({ mountPath, volumeClaim, volumeClaimName }, index) => [
      !mountPath && `spec.volumes[${index}].mountPath is missing`,
      !volumeClaim === !volumeClaimName &&
        `spec.volumes[${index}] needs exactly one of volumeClaim and volumeClaimName`,
      volumeClaimName &&
        !SUBDOMAIN.test(volumeClaimName) &&
        `spec.volumes[${index}].volumeClaimName must be a DNS subdomain, not "${volumeClaimName}"`,
    ]),
    findDuplicates(volumes.map(({ mountPath }) => mountPath)).map(
      (path) => path && `spec.volumes has the mountPath ${path} more than once`,
    ),
  );
}
