import {
  BatchV1Api,
  CustomObjectsApi,
  type KubeConfig,
  makeInformer,
  PatchStrategy,
  setHeaderOptions,
} from '@kubernetes/client-node';

export interface Backup {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; uid: string };
  spec: { schedule: string; retentionDays: number };
}

const BACKUPS = { group: 'example.com', version: 'v1', plural: 'backups' };
const RETRY_MS = 1000;

async function reconcileBackup(config: KubeConfig, { metadata, spec }: Backup): Promise<void> {
  const { name, namespace, uid } = metadata;
  const container = { name: 'backup', image: 'backup:1', args: [`--retention-days=${spec.retentionDays}`] };
  const cronJob = {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: {
      name,
      ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Backup', name, uid, controller: true }],
    },
    spec: {
      schedule: spec.schedule,
      jobTemplate: { spec: { template: { spec: { restartPolicy: 'Never', containers: [container] } } } },
    },
  };
  await config
    .makeApiClient(BatchV1Api)
    .patchNamespacedCronJob(
      { name, namespace, body: cronJob, fieldManager: 'backup-operator', force: true },
      setHeaderOptions('Content-Type', PatchStrategy.ServerSideApply),
    );
  await config
    .makeApiClient(CustomObjectsApi)
    .patchNamespacedCustomObjectStatus(
      { ...BACKUPS, name, namespace, body: { status: { cronJob: name } } },
      setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
    );
}

export async function startController(config: KubeConfig): Promise<void> {
  const informer = makeInformer<Backup>(config, '/apis/example.com/v1/backups', () =>
    config.makeApiClient(CustomObjectsApi).listClusterCustomObject(BACKUPS),
  );
  // One at a time, so that an older pass never overwrites a newer one.
  let queue = Promise.resolve();
  function enqueueBackup(object: Backup): void {
    queue = queue.then(async () => {
      const backup = informer.get(object.metadata.name, object.metadata.namespace);
      if (!backup) return;
      await reconcileBackup(config, backup).catch((error) => {
        console.error(`${backup.metadata.name}: ${error.body ?? error.message}`);
        setTimeout(enqueueBackup, RETRY_MS, object);
      });
    });
  }
  informer.on('add', enqueueBackup);
  informer.on('update', enqueueBackup);
  informer.on('error', (error) => {
    console.error(error.body ?? error.message);
    setTimeout(() => informer.start(), RETRY_MS);
  });
  await informer.start();
}
