import { hash } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { getIdentitiesDirectory, listLeaseGroups } from '../../cluster/lease-identity.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { ignoreStatus } from '../../kube/api.ts';
import type { KubeList } from '../../kube/objects.ts';
import { renderKubeconfig } from '../../kubeconfig/render.ts';
import { Issuer } from '../../pki/issuer.ts';
import { KubelingError } from '../../support/errors.ts';
import { writePrivateFile } from '../../support/files.ts';
import { serviceAccountSchema } from './service-account.ts';

/** A service account, as `NAMESPACE/NAME` or a name in `default`; or any user with its groups. */
export type Identity = { serviceAccount: string } | { user: string; groups?: string[] };

const accountSchema = z.strictObject({ serviceAccount: serviceAccountSchema });
const userSchema = z.strictObject({ user: z.string().min(1), groups: z.array(z.string().min(1)).default([]) });

/**
 * Returns the path of a kubeconfig with only the RBAC permissions of this identity. It contains a certificate with the
 * account's name and groups: unlike a token, that needs no apiserver feature and stays valid after a restore.
 */
export async function createIdentityKubeconfig(controlPlane: ControlPlane, identity: Identity): Promise<string> {
  const {
    user,
    groups: ownGroups,
    namespace,
  } = 'user' in identity
    ? { ...parseOrThrow(userSchema, identity, 'the identity'), namespace: undefined }
    : await getServiceAccountIdentity(
        controlPlane,
        parseOrThrow(accountSchema, identity, 'the identity').serviceAccount,
      );
  const groups = [...ownGroups, ...listLeaseGroups(controlPlane)];
  const { server } = (await controlPlane.getApiClient()).connection;
  const credentials = new Issuer(controlPlane.pki).issue({ caName: 'ca', commonName: user, groups });
  const digest = hash('sha256', JSON.stringify([user, groups, namespace]));
  const path = join(getIdentitiesDirectory(controlPlane), `${digest.slice(0, 16)}.kubeconfig`);
  writePrivateFile(
    path,
    renderKubeconfig({
      name: controlPlane.name,
      server,
      ca: controlPlane.pki.read('ca.crt'),
      ...credentials,
      namespace,
    }),
  );
  return path;
}

async function getServiceAccountIdentity(
  controlPlane: ControlPlane,
  { namespace, name }: z.output<typeof serviceAccountSchema>,
) {
  const api = await controlPlane.getApiClient();
  const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
  // The controller-manager creates `default` shortly after its namespace.
  const path = name === 'default' ? `/api/v1/namespaces/${namespace}` : `${accounts}/${name}`;
  if (!(await api.get(path).catch(ignoreStatus(404)))) {
    const others = (await api.get<KubeList>(accounts)).items.map(({ metadata }) => metadata.name);
    throw new KubelingError(
      `There is no service account ${name} in the namespace ${namespace}, which has ${others.join(', ') || 'none'}.\n` +
        "Create it first, for instance by adding its file to the cluster's manifests.",
    );
  }
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${namespace}`];
  return { user: `system:serviceaccount:${namespace}:${name}`, groups, namespace };
}
