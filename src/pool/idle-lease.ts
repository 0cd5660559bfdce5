import { connect } from 'node:net';
import { getOwnIdentity, isProcessAlive } from '../process/identity.ts';
import { logDebug, traceStep } from '../support/debug.ts';
import { LOOPBACK } from '../support/ports.ts';
import { getPoolLogPath } from './daemon/log.ts';
import { JsonLinesChannel, type LeaseGrant, type LeaseRequest, type PoolKey } from './daemon/protocol.ts';
import { listDaemonRecords } from './daemon/records.ts';

/** Leases a warm cluster that matches the pool key: one that is already reset, or else one whose reset is in progress. */
export async function requestIdleLease(
  { key, fingerprint }: PoolKey,
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
): Promise<(LeaseGrant & { name: string; channel: JsonLinesChannel }) | undefined> {
  const holder = getOwnIdentity();
  const endpoints = listDaemonRecords().flatMap(({ name, daemon, endpoint }) =>
    endpoint?.key === key && isProcessAlive(daemon) ? [{ name, ...endpoint }] : [],
  );
  for (const wait of endpoints.length > 1 ? [false, true] : [true]) {
    for (const { name, port, token } of endpoints) {
      signal?.throwIfAborted();
      const socket = connect({ port, host: LOOPBACK, noDelay: true }).unref();
      const channel = new JsonLinesChannel(socket, socket);
      const grant = await traceStep(`lease request to ${name}`, () =>
        channel.sendRequest<LeaseRequest, LeaseGrant>({ token, fingerprint, holder, wait }, timeoutMs, signal),
      );
      if (grant) return { ...grant, name, channel };
      channel.close();
    }
  }
  signal?.throwIfAborted();
  logDebug(`No warm cluster is available. Failed background resets are logged in ${getPoolLogPath()}`);
  return undefined;
}
