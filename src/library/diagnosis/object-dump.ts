import { dump } from 'js-yaml';
import pMap from 'p-map';
import { addTypeMeta } from '../../kube/access.ts';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import { discoverGroupResources, discoverResources } from '../../kube/discovery.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { getApiGroup, getResourcePath, type Resource } from '../../kube/resources.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { redactJson, redactSecretObject, redactSecrets } from '../../support/redact.ts';

const MAX_OBJECTS_PER_RESOURCE = 2000;

/** Events have their own file. The others are the apiserver's configuration, the same in every cluster. */
const OMITTED_RESOURCES = ['events', 'componentstatuses', 'flowschemas', 'prioritylevelconfigurations'];

const isBuiltIn = ({ metadata: { labels = {} } }: KubeObject) =>
  'kubernetes.io/bootstrapping' in labels || 'kube-aggregator.kubernetes.io/automanaged' in labels;

function formatObject(object: KubeObject): string {
  const isSecret = object.apiVersion === 'v1' && object.kind === 'Secret';
  const redacted = isSecret ? redactSecretObject(object) : object;
  const shown = { ...redacted, metadata: { ...redacted.metadata, managedFields: undefined } };
  return `---\n${dump(redactJson(shown), { lineWidth: -1, skipInvalid: true })}`;
}

async function dumpResource(api: ApiClient, resource: Resource, signal: AbortSignal): Promise<string> {
  const path = getResourcePath(resource);
  const formatComment = (text: string) => `# ${path}: ${text.replace(/\s+/g, ' ')}\n`;
  try {
    // Some resources, such as reviews, cannot be listed.
    const list = await api
      .get<KubeList>(path, { query: { limit: MAX_OBJECTS_PER_RESOURCE }, signal })
      .catch(ignoreStatus(404, 405));
    const objects = (list?.items ?? []).filter((item) => !isBuiltIn(item)).map((item) => addTypeMeta(resource, item));
    const note = list?.metadata?.continue ? formatComment(`only the first ${MAX_OBJECTS_PER_RESOURCE} objects`) : '';
    return note + objects.map(formatObject).join('');
  } catch (error) {
    return formatComment(redactSecrets(getErrorMessage(error)));
  }
}

/** Returns the cluster's objects as YAML documents, with the values of Secrets redacted. */
export async function dumpObjects(api: ApiClient, signal: AbortSignal): Promise<string> {
  const discovered = await Promise.all([
    discoverResources(api, 'v1', signal),
    discoverGroupResources(api, () => true, signal),
  ]);
  const versions = Map.groupBy(discovered.flat(), ({ apiVersion, plural }) => `${plural}.${getApiGroup(apiVersion)}`);
  const resources = [...versions.values()]
    .map(([preferred]) => preferred as Resource)
    .filter(({ plural }) => !OMITTED_RESOURCES.includes(plural));
  return (await pMap(resources, (resource) => dumpResource(api, resource, signal), { concurrency: 8 })).join('');
}
