import type { ControlPlane } from '../cluster/control-plane.ts';
import { waitForDefaultServiceAccount } from '../cluster/default-service-account.ts';
import { createNodes } from '../cluster/node-groups.ts';
import type { LaunchOptions } from '../cluster/supervisor/launch.ts';
import { waitUntilReady } from '../cluster/supervisor/readiness.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import { applyObjects } from '../kube/apply.ts';
import { isCrd } from '../kube/crds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { cacheBootstrapObjects, writeBootstrapObjects } from '../reset/bootstrap-cache.ts';
import { saveBaseline } from '../reset/restore.ts';
import { checkSnapshot, restoreSnapshot } from '../reset/snapshots.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { logIgnoredError } from '../support/debug.ts';
import { APISERVER } from '../support/names.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import type { Step } from '../support/steps.ts';
import { createKubernetesService, waitForKubernetesService } from './kubernetes-service.ts';
import { type ResolvedArtifacts, resolveArtifacts } from './plan.ts';
import { reconcileComponents } from './reconcile.ts';

const importRealNodes = () => import('./real-nodes.ts');

/** Returns the steps that take a new cluster from its record to the state that reset returns to. */
export function planBootstrap(
  controlPlane: ControlPlane,
  manifests: KubeObject[],
  options: OperationOptions & Pick<LaunchOptions, 'finalStage'>,
): Step[] {
  const { settings } = controlPlane;
  const { fromSnapshot, networking } = settings;
  const { signal } = options;
  const hasRealNodes = hasRealGroup(settings.nodes);
  let resolved: ResolvedArtifacts;
  const steps: (Step | false)[] = [
    {
      title: 'Resolving binaries and images',
      async run() {
        resolved = await resolveArtifacts(controlPlane, settings, options);
        if (fromSnapshot) await checkSnapshot(fromSnapshot, { kubeVersion: resolved.kubeVersion, networking });
      },
    },
    {
      title: 'Starting the components',
      run: () =>
        reconcileComponents(controlPlane, resolved, {
          ...options,
          after: createLaunchHooks(controlPlane, manifests, options),
        }),
    },
    {
      title: 'Waiting for the default namespace',
      run: () =>
        Promise.all([
          waitForDefaultServiceAccount(controlPlane, signal),
          waitForKubernetesService(controlPlane, signal),
        ]),
    },
    hasRealNodes &&
      settings.images !== undefined && {
        title: 'Loading the images',
        run: async () => (await importRealNodes()).loadConfiguredImages(controlPlane, signal),
      },
    fromSnapshot !== undefined && {
      title: 'Restoring the snapshot',
      async run() {
        await restoreSnapshot(controlPlane, fromSnapshot, { signal });
        if (settings.origins.nodes) await createNodes(controlPlane, signal);
      },
    },
    manifests.length > 0 && {
      title: `Applying ${manifests.length} ${manifests.length === 1 ? 'object' : 'objects'}`,
      run: async () =>
        fromSnapshot
          ? (await import('../cluster/apply-manifests.ts')).applyManifests(controlPlane, manifests, { signal })
          : applyWithTimeout(
              controlPlane,
              manifests.filter((object) => !isCrd(object)),
              signal,
            ),
    },
    hasRealNodes &&
      manifests.length > 0 && {
        title: 'Waiting for the pods',
        run: async () => (await importRealNodes()).waitForInitialPods(controlPlane, signal),
      },
    { title: 'Saving the state that reset returns to', run: () => saveBaseline(controlPlane, signal) },
  ];
  return steps.filter((step) => step !== false);
}

async function applyWithTimeout(controlPlane: ControlPlane, objects: KubeObject[], signal: AbortSignal): Promise<void> {
  if (objects.length === 0) return;
  const api = await controlPlane.getApiClient();
  await runWithClusterTimeout('Applying the manifests', controlPlane.settings, signal, (signal) =>
    applyObjects(api, objects, { signal }),
  );
}

/** Work that overlaps with the start of the later components. */
function createLaunchHooks(
  controlPlane: ControlPlane,
  manifests: KubeObject[],
  { onProgress }: OperationOptions,
): LaunchOptions['after'] {
  const { fromSnapshot, nodes } = controlPlane.settings;
  let bootstrapWrite: Promise<boolean | undefined> | undefined;
  return {
    async etcd(signal) {
      // Not awaited: the apiserver reads etcd much later, and without these objects it is only slower.
      bootstrapWrite ??= writeBootstrapObjects(controlPlane, signal).catch(
        logIgnoredError('Writing bootstrap objects'),
      );
    },
    async [APISERVER](signal) {
      if (!(await bootstrapWrite)) {
        await waitUntilReady(controlPlane, controlPlane.getSpec(APISERVER), signal);
        await cacheBootstrapObjects(controlPlane, signal);
      }
      await createKubernetesService(controlPlane, signal);
      // The garbage collector discovers new kinds only every 30 s, so CRDs are applied before it starts.
      if (!fromSnapshot) await applyWithTimeout(controlPlane, manifests.filter(isCrd), signal);
    },
    async simulator(signal) {
      if (fromSnapshot) return;
      onProgress?.('nodes', `creating ${nodes.reduce((sum, { count }) => sum + count, 0)}`);
      await createNodes(controlPlane, signal);
      onProgress?.('nodes', 'ready');
    },
  };
}
