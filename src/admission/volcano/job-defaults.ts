import { DEFAULT_QUEUE, type Job } from './api.ts';

const MAX_RETRY = 3;

/** The plugins that a framework's plugin relies on. */
const IMPLIED_PLUGINS = { tensorflow: ['svc'], pytorch: ['svc'], mpi: ['svc', 'ssh'] };

export const createJobDefaulter =
  (schedulerName: string | undefined) =>
  (job: Job): void => {
    job.spec ??= {};
    const { spec } = job;
    const { tasks = [], plugins = {} } = spec;
    spec.queue ||= DEFAULT_QUEUE;
    spec.schedulerName ||= schedulerName;
    spec.maxRetry ||= MAX_RETRY;
    for (const [index, task] of tasks.entries()) {
      task.name ||= `default${index}`;
      task.minAvailable ??= task.replicas ?? 0;
      task.maxRetry ||= MAX_RETRY;
      if (task.template?.spec?.hostNetwork) task.template.spec.dnsPolicy ||= 'ClusterFirstWithHostNet';
    }
    spec.minAvailable ||= tasks.reduce((sum, task) => sum + (task.minAvailable ?? 0), 0);
    for (const [framework, implied] of Object.entries(IMPLIED_PLUGINS)) {
      if (framework in plugins) for (const plugin of implied) plugins[plugin] ??= [];
    }
  };
