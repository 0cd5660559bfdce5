// The host as its owner sees it. kubeling itself has only the documented Role.
import { ApiClient } from '../../src/kube/api.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { kubeling, runtimeConfig, writeConfigFile } from '../support/kubeling.ts';

export const admin = new ApiClient(readConnection(String(process.env.KUBELING_TEST_HOST_ADMIN)));

export const getCorePath = (path: string, namespace = runtimeConfig.host.namespace) =>
  `/api/v1/namespaces/${namespace}/${path}`;

export const pollUntil = { timeout: 90_000, interval: 200 };

/** The tests' settings, merged with these overrides. */
export const buildSettings = ({ host = {}, components = {}, ...rest } = {}) => ({
  ...runtimeConfig,
  ...rest,
  host: { ...runtimeConfig.host, ...host },
  components: { ...runtimeConfig.components, ...components },
});

export const create = (name: string, config = {}, options = {}) =>
  kubeling(['create', 'cluster', '--name', name, '--config', writeConfigFile(buildSettings(config))], options);

export const bare = {
  nodes: 0,
  components: Object.fromEntries(
    ['kube-controller-manager', 'kube-scheduler', 'simulator'].map((name) => [name, { enabled: false }]),
  ),
};

export async function listHostPods(cluster: string, component?: string) {
  const labelSelector = `kubeling/cluster=${cluster}${component ? `,kubeling/component=${component}` : ''}`;
  return (await admin.get(getCorePath('pods'), { query: { labelSelector } })).items;
}

export const getRootObject = async (cluster: string) =>
  (
    await admin.get(getCorePath('configmaps'), {
      query: { labelSelector: `kubeling/cluster=${cluster},!kubeling/component` },
    })
  ).items[0];

/** Every object of any namespaced kind with this in its name, but for the host's own events. */
export async function findObjectsNamed(part: string, namespace = runtimeConfig.host.namespace) {
  const { groups } = await admin.get('/apis');
  const prefixes = ['/api/v1', ...groups.map((group: KubeObject) => `/apis/${group.preferredVersion.groupVersion}`)];
  const lists = await Promise.all(
    prefixes.map(async (prefix) => {
      const kinds = (await admin.get(prefix)).resources.filter(
        ({ namespaced, verbs, kind }: KubeObject) => namespaced && verbs.includes('list') && kind !== 'Event',
      );
      const listItems = async ({ name, kind }: KubeObject) =>
        (await admin.get(`${prefix}/namespaces/${namespace}/${name}`)).items.map((item: KubeObject) => ({
          ...item,
          kind,
        }));
      return Promise.all(kinds.map(listItems));
    }),
  );
  return lists.flat(2).filter(({ metadata }) => metadata.name.includes(part));
}

export const getNames = (objects: KubeObject[]) => objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
