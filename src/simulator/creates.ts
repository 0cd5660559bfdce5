// Creates the objects that a container's program would have created.
import { createKindResolver } from '../kube/discovery.ts';
import type { KubeObject } from '../kube/objects.ts';
import { getResourcePath } from '../kube/resources.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { isCertgenImage, runCertgen } from './certgen.ts';
import type { SimulatorClient } from './client.ts';
import type { Container, Pod } from './objects.ts';
import type { PodScript } from './script.ts';

export async function createProgramObjects(
  client: SimulatorClient,
  pod: Pod,
  container: Container,
  script: PodScript,
): Promise<void> {
  const objects = script.listCreatedObjects(container) as KubeObject[];
  if (objects.length) await applyObjects(client, objects, pod.metadata.namespace);
  else if (isCertgenImage(container.image)) await runCertgen(client, pod, container);
}

/** An object without a namespace is created in that of the pod. */
async function applyObjects(
  client: SimulatorClient,
  objects: KubeObject[],
  podNamespace: string | undefined,
): Promise<void> {
  const resolveKind = createKindResolver(client);
  for (const object of objects) {
    const { name, namespace = podNamespace } = object.metadata;
    try {
      const resource = await resolveKind(object);
      const metadata = { ...object.metadata, uid: undefined, resourceVersion: undefined, managedFields: undefined };
      await client.apply(resource.plural, getResourcePath(resource, namespace, name), { ...object, metadata });
    } catch (cause) {
      throw new KubelingError(
        `Cannot apply ${object.kind} ${name} from a pod rule's \`creates\`: ${getErrorMessage(cause)}`,
        { cause },
      );
    }
  }
}
