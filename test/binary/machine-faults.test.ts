import { once } from 'node:events';
import { chmodSync, chownSync, cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { createCluster } from 'kubeling';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { backdateCertificates } from '../support/certificates.ts';
import { findLeftovers, findProcesses, getJson, getStateDirectory, getStatus } from '../support/inspect.ts';
import { cliPath, createScratchDirectory, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { copyPackage } from '../support/owners.ts';

const isRoot = process.getuid() === 0;
const namespaces = (...kinds: string[]) => [...(isRoot ? [] : ['--map-root-user']), ...kinds];

test('after a long downtime, start ignores a process that reuses the old pid, renews certificates and reassigns a busy port', async () => {
  const [name, directory] = ['old', getStateDirectory('old')];
  await kubeling(['create', 'cluster', '--name', name]);
  await kubectl({ name }, ['create', 'configmap', 'kept']);
  const { server } = (await getJson('kubeconfig', '--name', name)).clusters[0].cluster;
  for (const pid of findProcesses(name)) process.kill(pid, 'SIGKILL');
  await vi.waitFor(async () => expect(await getStatus(name)).toBe('stopped'), { timeout: 30_000 });

  const external = execa('sleep', ['600'], { reject: false });
  const identityFile = join(directory, 'components/etcd/process.json');
  writeFileSync(identityFile, JSON.stringify({ ...JSON.parse(readFileSync(identityFile, 'utf8')), pid: external.pid }));
  const squatter = createServer((socket) => socket.on('error', () => {})).listen(
    Number(new URL(server).port),
    '127.0.0.1',
  );
  await once(squatter, 'listening');
  backdateCertificates(name);

  try {
    expect(await getStatus(name)).toBe('stopped');
    await kubeling(['start', 'cluster', '--name', name]);
    const throughUsersFile = ['--kubeconfig', process.env.KUBECONFIG, '--context', 'kubeling-old'];
    expect(await kubectl({ name }, [...throughUsersFile, 'get', 'configmap', 'kept', '-o', 'name'])).toBe(
      'configmap/kept',
    );
    expect(readFileSync(process.env.KUBECONFIG, 'utf8')).not.toContain(server);
    await kubeling(['delete', 'cluster', '--name', name]);
    expect([external.nodeChildProcess.exitCode, external.nodeChildProcess.signalCode]).toEqual([null, null]);
  } finally {
    external.kill();
    squatter.close();
  }
});

test.for([
  ['answers every probe with a certificate of the same cluster', '127.0.0.1'],
  ["listens only on IPv6's loopback, which the controller-manager tries first", '::1'],
])('the apiserver changes port for an external server that %s', async ([, host], { skip }) => {
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each.map(({ address }) => address));
  skip(!addresses.includes(host), `this machine has no ${host}`);
  const name = 'moved';
  const getServerUrl = async () => new URL((await getJson('kubeconfig', '--name', name)).clusters[0].cluster.server);
  await using cluster = await createCluster({ name });
  const { port } = await getServerUrl();
  await kubeling(['stop', 'cluster', '--name', name]);
  const [cert, key] = ['crt', 'key'].map((ending) =>
    readFileSync(`${getStateDirectory(name)}/pki/simulator.${ending}`),
  );
  const external = createHttpsServer({ cert, key }, (_, response) => response.end('ok')).listen(Number(port), host);
  onTestFinished(() => void external.close().closeAllConnections());
  await once(external, 'listening');

  await kubeling(['start', 'cluster', '--name', name]);
  expect((await getServerUrl()).port).not.toBe(port);
  await kubectl(cluster, ['create', 'deployment', 'web', '--image=web']);
  await kubectl(cluster, ['rollout', 'status', 'deployment/web', '--timeout=60s']);
});

test('it works with only IPv4 loopback, and with spaces and accents in every path, for a user who is not root', async () => {
  const directory = join(createScratchDirectory(), 'mes données');
  const bin = join(directory, 'bïn dir');
  mkdirSync(bin, { recursive: true });
  copyPackage(join(directory, 'kubé ling'), { standalone: true });
  for (const { name, location } of (await getJson('artifacts')).slice(0, 4)) cpSync(location, join(bin, name));
  const nobody = 65534;
  if (isRoot) {
    for (const parent of [process.env.KUBELING_TEST_SCRATCH, join(directory, '..')]) chmodSync(parent, 0o711);
    chownSync(directory, nobody, nobody);
    cpSync(process.execPath, join(bin, 'node'));
  }
  const kubeconfig = join(directory, 'kübe config');
  const env = {
    KUBELING_HOME: join(directory, 'hôme'),
    KUBELING_CACHE: join(directory, 'caché'),
    KUBELING_BIN_DIR: bin,
    HOME: directory,
  };
  const node = isRoot
    ? ['setpriv', `--reuid=${nobody}`, `--regid=${nobody}`, '--clear-groups', join(bin, 'node')]
    : [process.execPath];
  const script =
    'ip link set lo up; ip -6 address flush dev lo; "$@" create cluster --kubeconfig "$0"; status=$?; "$@" delete cluster; exit $status';
  const command = ['sh', '-c', script, kubeconfig, ...node, join(directory, 'kubé ling/bin/kubeling.js')];
  const { stdout } = await execa('unshare', [...namespaces('--net'), ...command], { env, cwd: directory });
  expect(stdout).toContain(`Try: kubectl --kubeconfig '${kubeconfig}'`);
  expect(readdirSync(join(directory, 'hôme/clusters'))).toEqual([]);
});

describe.each([
  ['full', 'size=64k'],
  ['read-only', 'ro'],
])('a %s disk', (_, mountOptions) => {
  test('is named, and leaves the kubeconfig whole', async () => {
    const [home, kubeconfig] = [
      createScratchDirectory(),
      join(createScratchDirectory({ config: '# mine\nkind: Config\n' }), 'config'),
    ];
    const script = `mount -t tmpfs -o ${mountOptions} none "$0" && "$@"; status=$?; ls -A "$0/clusters" 2>/dev/null; exit $status`;
    const command = ['sh', '-c', script, home, process.execPath, cliPath, 'create', 'cluster'];
    const env = { KUBELING_HOME: home, KUBECONFIG: kubeconfig };
    const outcome = await execa('unshare', [...namespaces('--mount'), ...command], { env, reject: false });
    expect(outcome).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringContaining(`Cannot write ${home}`) });
    expect(readFileSync(kubeconfig, 'utf8')).toBe('# mine\nkind: Config\n');
  });
});

test('a disk that fills up leaves the clusters on it whole, and delete frees it', async () => {
  const home = createScratchDirectory();
  const script = `
    mount -t tmpfs -o size=200m none "$0" && "$@" create cluster >&2 && "$@" kubectl -- create configmap kept >&2 || exit
    "$@" stop cluster >&2
    cat /dev/zero > "$0/filler"
    "$@" create cluster --name second 2>&1
    rm "$0/filler"
    "$@" start cluster >&2 && "$@" kubectl -- get configmap/kept -o name
    cat /dev/zero > "$0/filler"
    "$@" delete cluster`;
  const command = ['sh', '-c', script, home, process.execPath, cliPath];
  const { stdout } = await execa('unshare', [...namespaces('--mount'), ...command], { env: { KUBELING_HOME: home } });
  expect(stdout).toContain(`Cannot write ${home}`);
  expect(stdout).toMatch(/configmap\/kept\nDeleted the cluster default.$/);
});

test("a component of the user's own is run, probed, scraped, bounded in its log, and ended with its children", async () => {
  const program = `
    require('node:child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)', process.env.KUBELING_DATA], { detached: true });
    const [port, greeting] = process.argv.slice(2);
    require('node:http').createServer((request, response) => {
      if (request.url === '/metrics') for (let line = 0; line < 12000; line++) console.log('x'.repeat(1000));
      response.end('greeting{text="' + greeting + '"} 1\\n');
    }).listen(port, process.env.KUBELING_HOST);`;
  const files = { 'main.cjs': join(createScratchDirectory({ 'main.cjs': program }), 'main.cjs') };
  const args = ['$(KUBELING_FILES)/main.cjs', '$(KUBELING_PORT)', '$(GREETING)'];
  const mine = {
    binary: process.execPath,
    files,
    args,
    env: { GREETING: 'a b; $HOME' },
    probe: '/',
    metrics: '/metrics',
  };
  await kubeling(['create', 'cluster', '--name', 'own', '--config', writeConfigFile({ components: { mine } })]);
  const scrape = () => kubeling(['metrics', 'mine', '--name', 'own', '-o', 'prometheus']);
  const directory = join(getStateDirectory('own'), 'components/mine');
  for (let round = 0; round < 2; round++) {
    expect((await scrape()).stdout).toContain('greeting{text="a b; $HOME"} 1');
    await vi.waitFor(() => expect(statSync(join(directory, 'output.log')).size).toBeLessThan(5e6), { timeout: 30_000 });
  }
  expect(statSync(join(directory, 'output.log.1')).size).toBeLessThan(17e6);
  await kubeling(['delete', 'cluster', '--name', 'own']);
  expect(findLeftovers('own')).toEqual([]);
});

test('a component that never becomes ready fails the create when time is up', async () => {
  const deaf = { binary: process.execPath, args: ['-e', 'setInterval(() => {}, 1000)'], probe: '/healthz', needs: [] };
  const failing = kubeling([
    'create',
    'cluster',
    '--name',
    'deaf',
    '--timeout',
    '300ms',
    '--config',
    writeConfigFile({ components: { deaf } }),
  ]);
  await expect(failing).rejects.toThrow(/was not ready within 0.3 s. Raise --timeout.*\nGET \S+ last returned: /);
  expect(findLeftovers('deaf')).toEqual([]);
});
