import { existsSync, readFileSync } from 'node:fs';
import { renderKubeconfig } from '../kubeconfig/render.ts';
import { writePrivateFile } from '../support/files.ts';
import type { ControlPlane } from './control-plane.ts';
import { hasLeaseCertificate, issueLeaseCertificate } from './lease-identity.ts';
import { writeRecoveryFile } from './recovery-file.ts';

const importUserConfig = () => import('../kubeconfig/user-config.ts');

export const getContextName = (cluster: string): string => `kubeling-${cluster}`;

async function getKubeconfigAccess(controlPlane: ControlPlane) {
  const { server, ca = '' } = await controlPlane.getConnection();
  const identity = hasLeaseCertificate(controlPlane) ? 'lease' : 'admin';
  const [cert, key] = [controlPlane.pki.read(`${identity}.crt`), controlPlane.pki.read(`${identity}.key`)];
  return { name: getContextName(controlPlane.name), server, ca, cert, key, directory: controlPlane.directory };
}

export const renderAdminKubeconfig = async (controlPlane: ControlPlane): Promise<string> =>
  renderKubeconfig(await getKubeconfigAccess(controlPlane));

/** Writes the cluster's own kubeconfig, and updates the user's if the address or certificates have changed. */
export async function writeKubeconfigs(controlPlane: ControlPlane): Promise<void> {
  const text = await renderAdminKubeconfig(controlPlane);
  if (existsSync(controlPlane.kubeconfigPath) && readFileSync(controlPlane.kubeconfigPath, 'utf8') === text) return;
  const merged = controlPlane.record.kubeconfig;
  if (merged)
    await (await importUserConfig()).mergeEntry(merged.file, await getKubeconfigAccess(controlPlane), {
      makeCurrent: false,
    });
  writePrivateFile(controlPlane.kubeconfigPath, text);
}

/** Gives the kubeconfig of a pooled cluster the identity of a new lease. */
export async function renewLeaseKubeconfig(controlPlane: ControlPlane): Promise<void> {
  await issueLeaseCertificate(controlPlane);
  await writeKubeconfigs(controlPlane);
}

/**
 * Returns the kubeconfig that a new cluster will be merged into. Rejects an invalid or read-only one before the create.
 */
export async function validateUserKubeconfig(explicit: string | undefined): Promise<string> {
  const { chooseKubeconfig, readCurrentContext } = await importUserConfig();
  const file = chooseKubeconfig(explicit);
  await readCurrentContext(file);
  return file;
}

export async function addToUserKubeconfig(controlPlane: ControlPlane, file: string): Promise<void> {
  const { mergeEntry, rejectShadowing } = await importUserConfig();
  const entry = await getKubeconfigAccess(controlPlane);
  await rejectShadowing(file, entry);
  controlPlane.updateRecord({ kubeconfig: { file } });
  writeRecoveryFile(controlPlane.directory, controlPlane.record);
  await mergeEntry(file, entry, { makeCurrent: true });
}

export async function removeFromUserKubeconfig({ name, record, pki }: ControlPlane): Promise<void> {
  if (!record.kubeconfig) return;
  const ca = existsSync(pki.getPath('ca.crt')) ? pki.read('ca.crt') : undefined;
  await (await importUserConfig()).removeEntry(getContextName(name), { ...record.kubeconfig, ca });
}
