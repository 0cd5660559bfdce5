import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiException, CoordinationV1Api, type KubeConfig, V1MicroTime } from '@kubernetes/client-node';

const LEASE_DURATION_SECONDS = 15;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_PERIOD_MS = 2000;

const hasCode = (error: unknown, code: number): boolean => error instanceof ApiException && error.code === code;

/** Resolves when this process holds the Lease `name` in its pod's namespace. It exits if it loses that. */
export async function acquireLeadership(config: KubeConfig, name: string): Promise<void> {
  const api = config.makeApiClient(CoordinationV1Api);
  const namespace = readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/namespace', 'utf8');
  const holderIdentity = `${hostname()}_${crypto.randomUUID()}`;

  async function writeLease(): Promise<boolean> {
    const spec = { holderIdentity, leaseDurationSeconds: LEASE_DURATION_SECONDS, renewTime: new V1MicroTime() };
    const lease = await api.readNamespacedLease({ name, namespace }).catch((error) => {
      if (!hasCode(error, 404)) throw error;
    });
    const isExpired = Date.now() > Number(lease?.spec?.renewTime ?? 0) + LEASE_DURATION_SECONDS * 1000;
    if (lease?.spec?.holderIdentity !== holderIdentity && !isExpired) return false;
    if (lease) await api.replaceNamespacedLease({ name, namespace, body: { ...lease, spec } });
    else await api.createNamespacedLease({ namespace, body: { metadata: { name }, spec } });
    return true;
  }

  // A failed request is only a failed attempt, unless a permission is missing.
  const tryAcquireOrRenew = (): Promise<boolean> =>
    writeLease().catch((error) => {
      if (hasCode(error, 403)) throw error;
      console.error(error.body ?? error.message);
      return false;
    });

  async function renewUntilLost(): Promise<void> {
    for (let renewTime = Date.now(); Date.now() - renewTime < RENEW_DEADLINE_MS;) {
      await sleep(RETRY_PERIOD_MS);
      if (await tryAcquireOrRenew()) renewTime = Date.now();
    }
    console.error('leader election lost');
    process.exit(1);
  }

  while (!(await tryAcquireOrRenew())) await sleep(RETRY_PERIOD_MS);
  void renewUntilLost();
}
