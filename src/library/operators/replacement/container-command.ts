// The environment and the arguments of a container: pkg/kubelet/kubelet_pods.go, `makeEnvironmentVariables`.
import type { KubeObject } from '../../../kube/objects.ts';
import { expandVariables } from '../../../support/replacement.ts';
import { readDownwardValue } from './downward-api.ts';
import { MissingSourceError, type PodSources } from './pod-sources.ts';

/** `server` is the apiserver's URL on this machine. */
export async function buildContainerEnvironment(
  sources: PodSources,
  container: KubeObject,
  server: string,
): Promise<Map<string, string>> {
  const { pod } = sources;
  const { hostname, port } = new URL(server);
  const variables = new Map([
    ['KUBERNETES_SERVICE_HOST', hostname.replace(/^\[|\]$/g, '')],
    ['KUBERNETES_SERVICE_PORT', port || '443'],
    ['KUBERNETES_SERVICE_PORT_HTTPS', port || '443'],
  ]);
  for (const { prefix = '', secretRef, configMapRef } of container.envFrom ?? []) {
    const { name, optional } = secretRef ?? configMapRef;
    for (const [key, value] of await sources.readData(secretRef ? 'secrets' : 'configmaps', name, optional))
      variables.set(`${prefix}${key}`, value.toString());
  }
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    const reference = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef;
    if (!valueFrom) variables.set(name, expandVariables(value, variables));
    else if (!reference) variables.set(name, await readDownwardValue(sources, pod, container, valueFrom));
    else {
      const resource = valueFrom.secretKeyRef ? 'secrets' : 'configmaps';
      const data = (await sources.readData(resource, reference.name, reference.optional)).get(reference.key);
      if (data) variables.set(name, data.toString());
      else if (!reference.optional)
        throw new MissingSourceError(`${resource}/${reference.name} has no key ${reference.key}`);
    }
  }
  variables.getOrInsert('HOSTNAME', pod.spec.hostname ?? pod.metadata.name);
  return variables;
}

/** The local command replaces the words of `command` before its first flag, which name the program in the image. */
export function listContainerArguments(
  { command = [], args = [] }: KubeObject,
  variables: ReadonlyMap<string, string>,
): string[] {
  const flagIndex = command.findIndex((word: string) => word.startsWith('-'));
  return [...(flagIndex < 0 ? [] : command.slice(flagIndex)), ...args].map((word) => expandVariables(word, variables));
}
