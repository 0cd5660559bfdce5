// The simulator: one process that acts as the kubelet of every node.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { COMPONENT_ECDH_CURVE } from '../kube/http.ts';
import type { SimulatorConfig } from '../support/simulation.ts';
import { FIELD_MANAGER, SimulatorClient } from './client.ts';
import { CONCURRENT_WRITES } from './queue.ts';
import { createSimulatorServer } from './server.ts';
import { Simulator } from './simulator.ts';

const readText = (path: string) => readFileSync(path, 'utf8');

const { values } = parseArgs({
  options: {
    config: { type: 'string', default: 'simulator.json' },
    'cert-manager': { type: 'string', default: 'true' },
    'normal-events': { type: 'string', default: 'true' },
  },
});
const config: SimulatorConfig = JSON.parse(readText(values.config));
const { files, listen } = config;
const credentials = {
  cert: readText(files.cert),
  key: readText(files.key),
  ca: readText(files.ca),
  frontProxyCa: readText(files.frontProxyCa),
  gatewayCaCert: readText(files.gatewayCaCert),
  gatewayCaKey: readText(files.gatewayCaKey),
};

// Twice the queue's concurrency, so that lists, events and new nodes do not wait for a socket.
const client = new SimulatorClient(
  // Node appends the CA to a single certificate but not to a chain. The apiserver would verify it on every request.
  { server: config.server, ...credentials, cert: credentials.cert.repeat(2), ecdhCurve: COMPONENT_ECDH_CURVE },
  { maxSockets: 2 * CONCURRENT_WRITES, userAgent: FIELD_MANAGER },
);
const simulator = new Simulator(client, config, {
  credentials,
  simulatesCertManager: values['cert-manager'] !== 'false',
  recordsNormalEvents: values['normal-events'] !== 'false',
});
createSimulatorServer(simulator, simulator.start()).listen(listen.port, listen.host);

// As PID 1 of a container, the process would otherwise ignore these.
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => process.exit());
