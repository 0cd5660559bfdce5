import type { ResourceGroup } from '../config/schema/admission.ts';
import type { ApiClient } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Resource } from '../kube/resources.ts';
import { createWebhookRule, type WebhookEntry, type WebhookRule } from '../webhook/configuration.ts';
import type { Handler, Reviewer } from '../webhook/review.ts';
import { BIN_PACKING_ROUTE, type VOLCANO_ROUTES } from './flags.ts';
import type { ServeSettings } from './options.ts';
import { JOBS, POD_GROUPS, QUEUES } from './volcano/api.ts';
import { createJobDefaulter } from './volcano/job-defaults.ts';
import { createJobValidator } from './volcano/job-rules.ts';
import { createPodGroupDefaulter, createPodValidator, createResourceGroupMutator } from './volcano/pods.ts';
import { createQueueValidator, setQueueDefaults } from './volcano/queues.ts';

export interface Route extends Reviewer {
  webhook: Omit<WebhookEntry, 'clientConfig'>;
}

type Path = (typeof VOLCANO_ROUTES)[number] | typeof BIN_PACKING_ROUTE;

const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };

function assignBinPackingScheduler({ spec }: KubeObject): void {
  if (!spec.schedulerName || spec.schedulerName === 'default-scheduler') spec.schedulerName = 'bin-packing-scheduler';
}

/** The enabled routes, by path. */
export function createEnabledRoutes(
  settings: ServeSettings,
  api: ApiClient,
  resourceGroups: () => Promise<ResourceGroup[]>,
): Map<string, Route> {
  const { schedulerName: schedulers, ignoredNamespaces: ignored } = settings;
  const notIgnored = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ignored };

  const defineVolcanoRoute = <T>(mutates: boolean, rule: WebhookRule, handle: Handler<T>): Route => ({
    mutates,
    // Namespaces have no name label before 1.21, so the selector alone is insufficient.
    handle: (object, request) => ignored.includes(request.namespace ?? '') || (handle as Handler)(object, request),
    webhook: {
      name: `${rule.resources[0]}.volcano.kubeling.test`,
      rules: [rule],
      failurePolicy: 'Fail',
      namespaceSelector: ignored.length ? { matchExpressions: [notIgnored] } : undefined,
    },
  });
  const defineMutatingRoute = <T>(resource: Resource, handle: Handler<T>) =>
    defineVolcanoRoute(true, createWebhookRule(resource, ['CREATE']), handle);
  const defineValidatingRoute = <T>(rule: WebhookRule, find: (...args: Parameters<Handler<T>>) => Promise<string[]>) =>
    defineVolcanoRoute<T>(false, rule, async (object, request) => {
      const issues = await find(object, request);
      if (issues.length) throw new Error(issues.join('; '));
    });

  const routes: Record<Path, Route> = {
    '/jobs/mutate': defineMutatingRoute(JOBS, createJobDefaulter(schedulers[0])),
    '/jobs/validate': defineValidatingRoute(createWebhookRule(JOBS, ['CREATE', 'UPDATE']), createJobValidator(api)),
    '/podgroups/mutate': defineMutatingRoute(POD_GROUPS, createPodGroupDefaulter(api)),
    '/pods/validate': defineValidatingRoute(createWebhookRule(PODS, ['CREATE']), createPodValidator(api, schedulers)),
    '/pods/mutate': defineMutatingRoute(PODS, createResourceGroupMutator(resourceGroups)),
    '/queues/mutate': defineMutatingRoute(QUEUES, setQueueDefaults),
    '/queues/validate': defineValidatingRoute(
      createWebhookRule(QUEUES, ['CREATE', 'UPDATE', 'DELETE']),
      createQueueValidator(api),
    ),
    [BIN_PACKING_ROUTE]: {
      mutates: true,
      handle: assignBinPackingScheduler,
      webhook: {
        name: 'bin-packing.kubeling.test',
        rules: [createWebhookRule(PODS, ['CREATE'])],
        failurePolicy: 'Ignore',
        namespaceSelector: settings.binPackingNamespaces,
      },
    },
  };
  return new Map(Object.entries(routes).filter(([path]) => settings.enabledAdmission.includes(path)));
}
