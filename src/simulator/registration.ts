// Registers metrics.k8s.io with the apiserver, unless the user's own APIService has that name.
import { dirname } from 'node:path/posix';
import pLimit from 'p-limit';
import { ignoreStatus } from '../kube/api.ts';
import { isApiVersionDiscovered } from '../kube/discovery.ts';
import type { KubeObject } from '../kube/objects.ts';
import { findCondition } from '../kube/status.ts';
import type { Address } from '../spec/placement.ts';
import { KubelingError } from '../support/errors.ts';
import { getFirstHostIp, parseCidrList } from '../support/ip.ts';
import { IDENTITY_LABEL, IDENTITY_LABELS } from '../support/labels.ts';
import { selectNetwork } from '../support/networks.ts';
import {
  METRICS_API_SERVICE,
  METRICS_API_SERVICE_PATH,
  SERVICE_PATH,
  SIMULATOR_SERVICE,
  type SimulatorConfig,
  SYSTEM_NAMESPACE,
} from '../support/simulation.ts';
import { runWithTimeout, waitUntil } from '../support/wait.ts';
import type { SimulatorClient } from './client.ts';
import type { HelmRelease } from './helm.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';

export const METRICS_GROUP = 'metrics.k8s.io';
export const METRICS_ROOT = `/apis/${METRICS_GROUP}/v1beta1`;

const START_TIME_ANNOTATION = 'kubeling/simulator-started';
const REGISTRATION_TIMEOUT_MS = 10_000;
const SERVICE_HOST = `${SIMULATOR_SERVICE}.${SYSTEM_NAMESPACE}.svc`;
/** The default, so that a user's APIService that is applied over this one keeps no port of it. */
const GATEWAY_PORT = 443;
/** Helm may wait until an APIService that it deleted is absent. */
const REREGISTRATION_DELAY_MS = 3000;
const RELEASE_NAME_ANNOTATION = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE_ANNOTATION = 'meta.helm.sh/release-namespace';

/** No node has the first address of the node network. */
function getEndpointIp({ networking }: SimulatorConfig): string {
  const [{ family }] = parseCidrList(networking.serviceSubnet);
  return getFirstHostIp(selectNetwork('nodes', family, networking).text);
}

/** Whether the apiserver dials this address for the simulator's own APIService. */
export const isMetricsAddress = (config: SimulatorConfig, { host, port }: Address): boolean =>
  host === SERVICE_HOST || (host === getEndpointIp(config) && port === config.advertise.port);

const isOwn = ({ spec }: KubeObject): boolean => spec.service?.name === SIMULATOR_SERVICE;

export class MetricsRegistrar implements EventHandler<KubeObject> {
  readonly #client: SimulatorClient;
  readonly #queue: WorkQueue;
  readonly #config: SimulatorConfig;
  readonly #ca: string;
  readonly #runExclusively = pLimit(1);
  /** The APIService is the user's, or Helm may have adopted it. */
  #isUserManaged = false;
  #reregistrationTimer?: NodeJS.Timeout;

  constructor(client: SimulatorClient, queue: WorkQueue, config: SimulatorConfig, ca: string) {
    this.#client = client;
    this.#queue = queue;
    this.#config = config;
    this.#ca = ca;
  }

  listKeys(): string[] {
    return [METRICS_API_SERVICE];
  }

  onUpdate(apiService: KubeObject): void {
    const { labels, annotations } = apiService.metadata;
    this.#isUserManaged = !isOwn(apiService) || annotations?.[RELEASE_NAME_ANNOTATION] !== undefined;
    if (!isOwn(apiService) && labels?.[IDENTITY_LABEL]) this.#enqueue();
  }

  onDelete(): void {
    if (!this.#isUserManaged) return;
    this.#isUserManaged = false;
    clearTimeout(this.#reregistrationTimer);
    this.#reregistrationTimer = setTimeout(() => this.#enqueue(), REREGISTRATION_DELAY_MS);
  }

  /**
   * Helm installs over an existing object only if it is annotated with the release. Helm looks the release up before it
   * renders the chart, which leaves time to annotate the APIService in case the chart has one of that name.
   */
  offerToRelease({ name, namespace }: HelmRelease): Promise<void> {
    return this.#runExclusively(async () => {
      const stored = await this.#client.get(METRICS_API_SERVICE_PATH).catch(ignoreStatus(404));
      if (!stored || !isOwn(stored)) return;
      const { annotations } = stored.metadata;
      if (annotations?.[RELEASE_NAME_ANNOTATION] === name && annotations[RELEASE_NAMESPACE_ANNOTATION] === namespace)
        return;
      // A server-side apply conflicts with the fields of any other manager.
      const fieldsV1 = { 'f:spec': { 'f:insecureSkipTLSVerify': {} } };
      const manager = { manager: 'helm', operation: 'Apply', apiVersion: stored.apiVersion, fieldsType: 'FieldsV1' };
      const metadata = {
        uid: stored.metadata.uid,
        labels: { 'app.kubernetes.io/managed-by': 'Helm' },
        annotations: { [RELEASE_NAME_ANNOTATION]: name, [RELEASE_NAMESPACE_ANNOTATION]: namespace },
        managedFields: [{ ...manager, fieldsV1 }],
      };
      await this.#client.merge('apiservices', METRICS_API_SERVICE_PATH, { metadata });
    });
  }

  /** Registers the API unless this run already has, and waits until clients can discover and call it. */
  async register(): Promise<void> {
    const { advertise, hasGateway, routesToEndpoints } = this.#config;
    // Endpoints reject a loopback address, and only the gateway routes any other.
    if (routesToEndpoints && !hasGateway) return;
    const client = this.#client;
    const createError = () =>
      new KubelingError(
        `the apiserver did not connect to the simulator at ${advertise.host}:${advertise.port} within ${REGISTRATION_TIMEOUT_MS} ms`,
      );
    await runWithTimeout({ timeoutMs: REGISTRATION_TIMEOUT_MS, createError }, async (signal) => {
      if (!(await this.#runExclusively(() => this.#writeObjects()))) return;
      const options = { signal, intervalMs: 5 };
      await waitUntil(async () => (await client.send('GET', METRICS_ROOT)).status === 200, options);
      await waitUntil(() => isApiVersionDiscovered(client, `${METRICS_GROUP}/v1beta1`, signal), options);
    });
  }

  #enqueue(): void {
    this.#queue.add(METRICS_API_SERVICE_PATH, () => this.register(), {});
  }

  /** Returns whether it created the APIService. */
  async #writeObjects(): Promise<boolean> {
    const { advertise, hasGateway } = this.#config;
    const startTime = String(performance.timeOrigin);
    const [service, apiService] = await Promise.all(
      [SERVICE_PATH, METRICS_API_SERVICE_PATH].map((path) => this.#client.get(path).catch(ignoreStatus(404))),
    );
    if (apiService && !isOwn(apiService)) {
      // It was applied over the simulator's. From now on, checkpoints cover it and a reset removes it.
      if (apiService.metadata.labels?.[IDENTITY_LABEL]) {
        const metadata = { labels: { [IDENTITY_LABEL]: null }, annotations: { [START_TIME_ANNOTATION]: null } };
        await this.#client.merge('apiservices', METRICS_API_SERVICE_PATH, { metadata });
      }
      return false;
    }
    const isCurrent = (object: KubeObject | undefined) =>
      object?.metadata.annotations?.[START_TIME_ANNOTATION] === startTime;
    const isAvailable = findCondition(apiService?.status ?? {}, 'Available')?.status === 'True';
    if (isCurrent(service) && isCurrent(apiService) && isAvailable) return false;

    const metadata = { labels: IDENTITY_LABELS, annotations: { [START_TIME_ANNOTATION]: startTime } };
    const port = hasGateway ? GATEWAY_PORT : advertise.port;
    if (!isCurrent(service)) await this.#writeService(service, metadata);
    // The APIService of an earlier process is replaced, because the apiserver may have cached it as unavailable.
    await this.#replaceObject('apiservices', METRICS_API_SERVICE_PATH, apiService, {
      metadata: { ...metadata, name: METRICS_API_SERVICE },
      spec: {
        group: METRICS_GROUP,
        version: 'v1beta1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service: { namespace: SYSTEM_NAMESPACE, name: SIMULATOR_SERVICE, port },
        // The tunnel's own TLS has verified the simulator.
        ...(hasGateway ? { insecureSkipTLSVerify: true } : { caBundle: Buffer.from(this.#ca).toString('base64') }),
      },
    });
    return true;
  }

  /** Neither form has a cluster IP, whose allocation a reset would revert. */
  async #writeService(stored: KubeObject | undefined, sharedMetadata: object): Promise<void> {
    const { advertise, hasGateway, routesToEndpoints } = this.#config;
    const metadata = { ...sharedMetadata, name: SIMULATOR_SERVICE };
    const spec = routesToEndpoints
      ? { clusterIP: 'None', ports: [{ port: GATEWAY_PORT }] }
      : { type: 'ExternalName', externalName: hasGateway ? SERVICE_HOST : advertise.host };
    await this.#replaceObject('services', SERVICE_PATH, stored, { metadata, spec });
    if (!routesToEndpoints) return;

    const ip = getEndpointIp(this.#config);
    const ports = [{ name: '', port: advertise.port }];
    const write = async (root: string, resource: string, labels: object, fields: object) => {
      const path = `${root}/namespaces/${SYSTEM_NAMESPACE}/${resource}/${SIMULATOR_SERVICE}`;
      const object = { metadata: { ...metadata, labels: { ...IDENTITY_LABELS, ...labels } }, ...fields };
      // 404: releases before 1.21 lack this version of EndpointSlices, and read Endpoints.
      await this.#replaceObject(resource, path, await this.#client.get(path).catch(ignoreStatus(404)), object).catch(
        ignoreStatus(404),
      );
    };
    await write(
      '/api/v1',
      'endpoints',
      { 'endpointslice.kubernetes.io/skip-mirror': 'true' },
      { subsets: [{ addresses: [{ ip }], ports }] },
    );
    await write(
      '/apis/discovery.k8s.io/v1',
      'endpointslices',
      { 'kubernetes.io/service-name': SIMULATOR_SERVICE },
      { addressType: ip.includes(':') ? 'IPv6' : 'IPv4', endpoints: [{ addresses: [ip] }], ports },
    );
  }

  /** Not a server-side apply, which makes older apiservers panic on an APIService. */
  async #replaceObject(resource: string, path: string, stored: KubeObject | undefined, desired: object): Promise<void> {
    if (stored) await this.#deleteObject(path, stored);
    await this.#client.save(resource, 'POST', dirname(path), desired);
  }

  async #deleteObject(path: string, { metadata: { uid } }: KubeObject): Promise<void> {
    await this.#client.delete(path, { preconditions: { uid } }).catch(ignoreStatus(404, 409));
  }
}
