// Random lifecycle operations, four at a time, some ended by SIGKILL. Then it checks that nothing is lost and nothing is left.
//   npm run soak -- [--seed 1] [--operations 300]

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import * as fc from 'fast-check';
import type { KubeObject } from '../src/kube/objects.ts';
import { getJson, getStatus } from '../test/support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig, writeConfigFile } from '../test/support/kubeling.ts';
import { findAllLeftovers } from '../test/support/leftovers.ts';

const WORKER_COUNT = 4;
const MAX_NODE_COUNT = 4;
const USERS_KUBECONFIG = `# Written by hand.
apiVersion: v1
kind: Config
current-context: work
clusters:
  - name: work
    cluster: { server: "https://work.example.com" }
contexts:
  - name: work # the usual one
    context: { cluster: work, user: work }
users:
  - name: work
    user: { exec: { command: login, apiVersion: client.authentication.k8s.io/v1 } }
`;
/** About how long each operation takes under this load as processes, so that a kill can fall anywhere in it. */
const DURATION_MS: Record<string, number> = {
  create: 5000,
  apply: 4000,
  scale: 900,
  stop: 600,
  start: 5000,
  reset: 900,
  save: 700,
  restore: 1500,
  delete: 600,
};

const STATUS_AFTER: Record<string, string> = { stop: 'stopped', delete: 'gone' };
const INVENTORY_KINDS = 'nodes,namespaces,configmaps,serviceaccounts,services';

const options = { seed: { type: 'string', default: '1' }, operations: { type: 'string', default: '300' } } as const;
const { seed, operations } = parseArgs({ options }).values;
const step = fc.record({
  operation: fc.constantFrom('apply', 'apply', 'scale', 'stop', 'start', 'reset', 'save', 'restore', 'delete'),
  killed: fc.constantFrom(true, false, false),
  moment: fc.nat(1000),
  variant: fc.nat(MAX_NODE_COUNT - 1),
});
const steps = await fc.sample(fc.noBias(step), { seed: Number(seed), numRuns: Number(operations) });
const counts: Record<string, { finished: number; killed: number }> = {};
const kubeconfigPath = String(process.env.KUBECONFIG);
let checkedObjects = 0;

/** One cluster, and what it must hold. */
class SoakWorker {
  readonly name: string;
  readonly snapshot: string;
  /** Whether a create has been acknowledged, and no delete begun since. */
  exists = false;
  /** The ConfigMaps whose creation was acknowledged. */
  objects: string[] = [];
  /** The `Kind/name` of each object, by UID: at the last check, at create, and at the last save. */
  inventory = new Map<string, string>();
  createdInventory = new Map<string, string>();
  savedInventory = new Map<string, string>();
  /** The `Kind/name` of what the operations since the last check said they remove. */
  removable = new Set<string>();
  saved: string[] | undefined;
  written = 0;

  constructor(name: string) {
    this.name = name;
    this.snapshot = join(createScratchDirectory(), 'snapshot');
  }

  buildCommand(operation: string, variant = 0): string[] {
    const components = {
      ...runtimeConfig.components,
      'kube-scheduler': { logLevel: variant },
      'kube-apiserver': { logLevel: variant >> 1 },
    };
    const words: Record<string, string[]> = {
      scale: ['scale', 'node', '--replicas', String(1 + variant)],
      reset: ['reset'],
      save: ['snapshot', 'save', this.snapshot],
      restore: ['snapshot', 'restore', this.snapshot],
    };
    const config = ['create', 'apply'].includes(operation)
      ? ['--config', writeConfigFile({ nodes: 1 + variant, components })]
      : [];
    return [...(words[operation] ?? [operation, 'cluster']), ...config, '--name', this.name];
  }

  async runStep({ operation: requested, killed, moment, variant }: (typeof steps)[number]): Promise<void> {
    const operation = !this.exists ? 'create' : requested === 'restore' && !this.saved ? 'save' : requested;
    if (!this.exists) await this.remove();
    else if (['scale', 'reset', 'save', 'restore'].includes(operation)) await this.startAndCheck();
    if (operation === 'scale') await this.editNodes();
    const timeout = killed ? Math.ceil((DURATION_MS[operation] * moment) / 1000) + 1 : undefined;
    const { timedOut, failed, stdout, stderr } = await kubeling(this.buildCommand(operation, variant), {
      timeout,
      killSignal: 'SIGKILL',
      reject: false,
    });
    assert(timedOut || !failed, `${operation} of ${this.name} failed:\n${stderr}`);
    counts[operation] ??= { finished: 0, killed: 0 };
    counts[operation][timedOut ? 'killed' : 'finished']++;

    if (operation === 'create') Object.assign(this, { exists: !timedOut, objects: [], inventory: new Map() });
    if (operation === 'apply' || operation === 'scale') {
      // A killed command prints nothing. It may have removed any node whose index is beyond its count.
      const named = timedOut
        ? Array.from({ length: MAX_NODE_COUNT }, (_, index) => `node-${index}`).slice(1 + variant)
        : (/^Removed nodes: (.*)$/m.exec(String(stdout))?.[1].split(', ') ?? []);
      for (const node of named) this.removable.add(`Node/${node}`);
    }
    if (operation === 'delete') this.exists = false;
    if (operation === 'save')
      Object.assign(this, { saved: timedOut ? undefined : this.objects, savedInventory: this.inventory });
    if (operation === 'reset' || operation === 'restore') {
      // An interrupted one can be run again.
      if (timedOut) await kubeling(this.buildCommand(operation));
      this.objects = operation === 'reset' ? [] : (this.saved ?? []);
      // Each removes all objects outside its saved state. A snapshot of an earlier cluster omits that cluster's own.
      const target = operation === 'reset' ? this.createdInventory : this.savedInventory;
      const restored = operation === 'reset' ? /^(?!Node\/|ConfigMap\/kept-)/ : /^Node\/|\/kept-/;
      this.inventory = new Map([...target].filter(([, ref]) => restored.test(ref)));
    }
    const expected = timedOut ? undefined : (STATUS_AFTER[operation] ?? 'running');
    const status = (await getStatus(this.name)) ?? 'gone';
    if (expected) assert.equal(status, expected, `${this.name} after ${operation}`);
    if (expected === 'running') await this.check();
    if (operation === 'create') this.createdInventory = this.inventory;
  }

  /** Leaves a gap in the group's indexes, and adds a node of the user's own with the group's label. */
  async editNodes() {
    await kubectl(this, ['delete', 'node', 'node-0', '--ignore-not-found']);
    this.removable.add('Node/node-0');
    const metadata = { name: `own-${++this.written}`, labels: { 'kubeling/group': 'node' } };
    await kubectl(this, ['create', '-f', '-'], { input: JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata }) });
    await this.checkInventory();
  }

  /** Asserts that no node or object was deleted or replaced unless an operation reported it. */
  async checkInventory() {
    const { items }: { items: KubeObject[] } = JSON.parse(await kubectl(this, ['get', INVENTORY_KINDS, '-o', 'json']));
    const current = new Map(items.map(({ kind, metadata }) => [String(metadata.uid), `${kind}/${metadata.name}`]));
    const lost = [...this.inventory].filter(([uid, ref]) => !current.has(uid) && !this.removable.has(ref));
    assert.deepEqual(lost, [], `objects of ${this.name} went that no operation named: ${lost.join(' ')}`);
    this.inventory = current;
    this.removable.clear();
  }

  async startAndCheck() {
    await kubeling(this.buildCommand('start'));
    await this.check();
  }

  /** Every acknowledged object is there and no other, and one more can be written. */
  async check() {
    const listed = await kubectl(this, ['get', 'configmaps', '-o', 'jsonpath={.items[*].metadata.name}']);
    assert.deepEqual(
      listed
        .split(' ')
        .filter((name) => name.startsWith('kept-'))
        .sort(),
      this.objects.toSorted(),
      this.name,
    );
    checkedObjects += this.objects.length;
    const name = `kept-${++this.written}`;
    await kubectl(this, ['create', 'configmap', name]);
    this.objects = [...this.objects, name];
    await this.checkInventory();
  }

  async remove() {
    await kubeling(this.buildCommand('delete'));
    assert.deepEqual(await findAllLeftovers(this.name), [], `leftovers of ${this.name}`);
  }
}

const listListeners = () =>
  readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A')
    .map((row) => row[1]);

writeFileSync(kubeconfigPath, USERS_KUBECONFIG);
const listenersBefore = listListeners();
const startTime = Date.now();
const workers = Array.from({ length: WORKER_COUNT }, (_, index) => new SoakWorker(`soak-${index}`));
await Promise.all(
  workers.map(async (worker, index) => {
    for (const each of steps.filter((_, stepIndex) => stepIndex % WORKER_COUNT === index)) await worker.runStep(each);
    if (worker.exists) await worker.startAndCheck();
    await worker.remove();
  }),
);

assert.deepEqual(await getJson('clusters'), []);
assert.deepEqual(
  listListeners().filter((address) => !listenersBefore.includes(address)),
  [],
  'leftover ports',
);
assert.deepEqual(
  readdirSync(String(process.env.KUBELING_HOME), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  ),
  [],
  'leftover files',
);
assert.deepEqual(
  readdirSync(dirname(kubeconfigPath)).filter((file) => file.includes('kubeconfig')),
  ['kubeconfig'],
  'leftover files',
);
assert.equal(readFileSync(kubeconfigPath, 'utf8'), USERS_KUBECONFIG);
console.table(counts);
console.log(
  `Seed ${seed}, ${Math.round((Date.now() - startTime) / 1000)} s: ${checkedObjects} acknowledged objects read back, none lost, and nothing left.`,
);
