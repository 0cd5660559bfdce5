// The daemon that maintains one component's port-forwards after the command that started it has exited.

import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Address } from '../../spec/placement.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorCode, getErrorMessage } from '../../support/errors.ts';
import { type HostConnection, reconnectToHost } from './connection.ts';
import { type ForwarderReport, readForwarderIdentity } from './forwarding.ts';
import { type HostState, readState } from './state.ts';
import { tunnelConnection } from './tunnel.ts';

const [directory = '', component = ''] = process.argv.slice(2);
const state = readState(directory) as HostState;

let connection: Promise<HostConnection> | undefined;
const sendReport = (report: ForwarderReport, callback: () => void) => process.send?.(report, callback);
let writtenAt: number | undefined;

/** The host's kubeconfig is read again when it has changed, as it does at a login, and after a failure. */
async function connect(): Promise<HostConnection> {
  const { mtimeMs } = statSync(state.host.kubeconfig);
  if (!connection || mtimeMs !== writtenAt) [connection, writtenAt] = [reconnectToHost(state), mtimeMs];
  return connection.catch((error) => {
    connection = undefined;
    throw error;
  });
}

let boundAddress: Address | undefined;
try {
  for (const { number, forwarded } of Object.values(state.components[component]?.ports ?? {})) {
    if (!forwarded) continue;
    const server = createServer({ noDelay: true }, (client) => {
      client.on('error', logIgnoredError('A forwarded connection'));
      connect().then(
        (current) => tunnelConnection(client, current, component, number),
        () => client.destroy(),
      );
    });
    boundAddress = forwarded;
    await once(server.listen(forwarded.port, forwarded.host), 'listening');
  }
  // Connecting in advance reduces the first client's latency.
  sendReport({ listening: true }, () => connect().catch(logIgnoredError('Connecting to the host cluster')));
} catch (error) {
  const usedAddress = getErrorCode(error) === 'EADDRINUSE' ? boundAddress : undefined;
  sendReport({ listening: false, usedAddress, message: getErrorMessage(error) }, () => process.exit(1));
}

setInterval(() => readForwarderIdentity(directory, component)?.pid === process.pid || process.exit(), 1000);
