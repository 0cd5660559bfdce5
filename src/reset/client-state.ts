// State on the client's side that a test can leave behind: the cluster's kubeconfig and kubectl's discovery cache.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { renderAdminKubeconfig } from '../cluster/kubeconfigs.ts';
import { writePrivateFile } from '../support/files.ts';

/** The cluster's kubeconfig as kubeling wrote it, and as a user edited it. */
export interface KubeconfigEdit {
  original: string;
  edited: string;
}

const readKubeconfig = ({ kubeconfigPath }: ControlPlane): string | undefined =>
  existsSync(kubeconfigPath) ? readFileSync(kubeconfigPath, 'utf8') : undefined;

export async function captureKubeconfigEdit(controlPlane: ControlPlane): Promise<KubeconfigEdit | undefined> {
  const [original, edited] = [await renderAdminKubeconfig(controlPlane), readKubeconfig(controlPlane)];
  return edited === undefined || edited === original ? undefined : { original, edited };
}

const listCredentials = (kubeconfig: string): string[] => {
  const { clusters, users } = JSON.parse(kubeconfig);
  return Object.values({ ...clusters[0].cluster, ...users[0].user });
};

/** Writes the cluster's kubeconfig with `edit`, and with the current address and certificates. */
export async function restoreKubeconfig(controlPlane: ControlPlane, edit?: KubeconfigEdit): Promise<void> {
  let expected = await renderAdminKubeconfig(controlPlane);
  if (edit) {
    const current = listCredentials(expected);
    expected = listCredentials(edit.original).reduce(
      (text, earlier, index) => text.replaceAll(earlier, current[index] as string),
      edit.edited,
    );
  }
  if (readKubeconfig(controlPlane) !== expected) writePrivateFile(controlPlane.kubeconfigPath, expected);
}

/**
 * Removes what kubectl and Helm cached about this cluster's address. The path follows computeDiscoverCacheDir in
 * k8s.io/cli-runtime/pkg/genericclioptions/config_flags.go.
 */
export async function removeDiscoveryCache(controlPlane: ControlPlane): Promise<void> {
  const { host } = new URL((await controlPlane.getConnection()).server);
  const cacheDirectory = process.env.KUBECACHEDIR || join(homedir(), '.kube', 'cache');
  rmSync(join(cacheDirectory, 'discovery', host.replace(/[^\w.]/g, '_')), { recursive: true, force: true });
}
