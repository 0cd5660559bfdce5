import { expect, test } from 'vitest';
import { loadSettings } from './load.ts';

const nodes = [{ real: true }];
const port = { nodePort: 30_080, hostPort: 8080 };

test('real nodes imply the docker runtime', async () => {
  expect((await loadSettings({ nodes })).runtime).toBe('docker');
});

test.each([
  [{ nodes, runtime: 'binary' }, 'is binary, which cannot run real nodes'],
  [{ nodes, runtime: 'kubernetes' }, 'is kubernetes, which cannot run real nodes'],
  [{ nodes, components: { simulator: { enabled: false } } }, 'need the simulator'],
  [{ nodes, networking: { podSubnet: '10.244.0.0/16,fd00::/56' } }, 'only IPv4'],
  [{ nodes, components: { 'node-3': { image: 'a:1' } } }, 'has the name of a node'],
  [{ nodes: [{ real: true, memory: '1Gi' }] }, 'does not apply to real nodes'],
  [{ nodes: [{ ports: [port] }] }, 'needs `real: true`'],
  [{ nodes: [{ real: true, ports: [port, { ...port, nodePort: 30_081 }] }] }, 'is published twice'],
])('%j is refused', async (config, message) => {
  await expect(loadSettings(config)).rejects.toThrow(message);
});
