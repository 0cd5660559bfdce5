import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { type ClusterRecord, createRecord, findRuntimeKind } from '../cluster/record.ts';
import { readRecoveryFile } from '../cluster/recovery-file.ts';
import { loadSettings } from '../config/load.ts';
import { chooseKubeconfig } from '../kubeconfig/user-config.ts';
import { PROCESS_TAG_VARIABLE } from '../runtime/binary/processes.ts';
import { LABELS } from '../runtime/docker/names.ts';
import { readDockerState } from '../runtime/docker/state.ts';
import { readState } from '../runtime/kubernetes/state.ts';

/** Matches no process, container or host object. */
const UNKNOWN_ID = '0'.repeat(12);

/** Each matches on the cluster's directory: another KUBELING_HOME may have a cluster of the same name. */
const ID_FINDERS = {
  binary: findProcessClusterId,
  docker: findContainerClusterId,
  kubernetes: (directory: string) => readState(directory)?.id,
};

/** Rebuilds as much of a damaged record as delete needs, from recovery.json or else from what the runtime runs. */
export async function recoverRecord(directory: string): Promise<ClusterRecord> {
  const runtime = findRuntimeKind(directory) ?? 'binary';
  const recovered = readRecoveryFile(directory);
  const id = recovered?.id ?? (await ID_FINDERS[runtime](directory)) ?? UNKNOWN_ID;
  const settings = { ...(await loadSettings({})), runtime };
  const record = createRecord({ name: basename(directory), id, ephemeral: false, settings });
  const kubeconfig = recovered?.kubeconfig ?? { file: chooseKubeconfig() };
  // Only the CA certificate proves that a kubeconfig entry belongs to this cluster.
  return existsSync(join(directory, 'pki/ca.crt')) ? { ...record, kubeconfig } : record;
}

function findProcessClusterId(directory: string): string | undefined {
  const prefix = `${realpathSync(directory)}/`;
  for (const pid of existsSync('/proc/self') ? readdirSync('/proc') : []) {
    try {
      if (!readlinkSync(`/proc/${pid}/cwd`).startsWith(prefix)) continue;
      const id = new RegExp(`(?:^|\0)${PROCESS_TAG_VARIABLE}=(\\w+)/`).exec(
        readFileSync(`/proc/${pid}/environ`, 'latin1'),
      )?.[1];
      if (id) return id;
    } catch {
      // Not a process, another user's, or one that has exited.
    }
  }
  return undefined;
}

async function findContainerClusterId(directory: string): Promise<string | undefined> {
  const state = readDockerState(directory);
  if (!state) return undefined;
  const { Engine } = await import('../runtime/docker/engine.ts');
  const engine = new Engine(state.endpoint);
  const filters = { label: [`${LABELS.cluster}=${basename(directory)}`] };
  const containers = await engine
    .call('list what the cluster owns', (docker) => docker.listContainers({ all: true, filters }))
    .finally(() => engine.close());
  // Docker Desktop reports a bind mount's source under /host_mnt.
  const prefixes = [directory, realpathSync(directory)].flatMap((path) => [`${path}/`, `/host_mnt${path}/`]);
  const isInDirectory = ({ Source }: { Source?: string }) => prefixes.some((prefix) => Source?.startsWith(prefix));
  return containers.find(({ Mounts }) => Mounts.some(isInDirectory))?.Labels[LABELS.id];
}
