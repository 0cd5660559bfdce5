import { runsController } from '../components/controllers.ts';
import { ignoreStatus } from '../kube/api.ts';
import { APISERVER, CONTROLLER_MANAGER } from '../support/names.ts';
import type { ControlPlane } from './control-plane.ts';
import { waitUntilReady } from './supervisor/readiness.ts';

const NAMESPACE = '/api/v1/namespaces/default';

/** No pod can be created in `default` before its service account exists. It also shows that the controllers run. */
export async function waitForDefaultServiceAccount(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const getClient = () => controlPlane.getApiClient();
  const manager = controlPlane.specs.find(({ name }) => name === CONTROLLER_MANAGER);
  if (manager && runsController(manager, 'serviceAccount')) {
    return waitUntilReady(controlPlane, manager, signal, { getClient, path: `${NAMESPACE}/serviceaccounts/default` });
  }
  await waitUntilReady(controlPlane, controlPlane.getSpec(APISERVER), signal, { getClient, path: NAMESPACE });
  // Without this admission plugin no pod needs the account, and a suite written for envtest may create it itself.
  const disabledPlugins = controlPlane.settings.components[APISERVER]?.disableAdmissionPlugins;
  if (controlPlane.settings.preset === 'envtest' && disabledPlugins?.includes('ServiceAccount')) return;
  const account = { metadata: { name: 'default' }, automountServiceAccountToken: false };
  await (await getClient()).post(`${NAMESPACE}/serviceaccounts`, account, { signal }).catch(ignoreStatus(409));
}
