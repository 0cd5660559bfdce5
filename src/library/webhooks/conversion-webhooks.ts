import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import { applyObjects } from '../../kube/apply.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { mapValues } from '../../support/records.ts';
import type { ClientConfig } from '../../webhook/configuration.ts';

interface Redirection {
  getClientConfig(path?: string): ClientConfig;
  /** The conversion client config of the CRDs while they are redirected. */
  labels: Record<string, string>;
  onUndo(step: () => unknown): void;
}

/** `webhookClientConfig` is v1beta1's field, up to Kubernetes 1.21. */
export const getConversionService = ({ spec }: KubeObject): ClientConfig['service'] =>
  (spec?.conversion?.webhook?.clientConfig ?? spec?.conversion?.webhookClientConfig)?.service;

function withConversionClientConfig({ spec: { conversion } }: KubeObject, clientConfig: ClientConfig): object {
  return conversion.webhook
    ? { ...conversion, webhook: { ...conversion.webhook, clientConfig } }
    : { ...conversion, webhookClientConfig: clientConfig };
}

/** Applies the CRDs that have a conversion service, redirected to another address. The rollback keeps their objects. */
export async function redirectConversions(api: ApiClient, crds: KubeObject[], redirection: Redirection): Promise<void> {
  const { getClientConfig, labels, onUndo } = redirection;
  const redirect = async (crd: KubeObject) => {
    const service = getConversionService(crd);
    const path = `/apis/${crd.apiVersion}/customresourcedefinitions/${crd.metadata.name}`;
    const setConversion = (value: object) => api.patch(path, 'json', [{ op: 'add', path: '/spec/conversion', value }]);
    const previous = await api.get(path).catch(ignoreStatus(404));
    const conversion = withConversionClientConfig(crd, getClientConfig(service?.path));
    onUndo(async () => {
      const crdExists = await setConversion(
        previous?.spec.conversion ?? withConversionClientConfig(crd, { service }),
      ).catch(ignoreStatus(404));
      if (crdExists) await api.patch(path, 'merge', { metadata: { labels: mapValues(labels, () => null) } });
    });
    // An apply would keep a `service` that another client wrote, and `service` together with `url` is rejected.
    if (previous) await setConversion(conversion);
    const metadata = { ...crd.metadata, labels: { ...crd.metadata.labels, ...labels } };
    return { ...crd, metadata, spec: { ...crd.spec, conversion } };
  };
  await applyObjects(api, await Promise.all(crds.filter(getConversionService).map(redirect)));
}
