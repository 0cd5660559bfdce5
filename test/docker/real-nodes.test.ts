// The tests share one cluster of two real and two simulated nodes, and run in order.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { type Cluster, type ClusterConfig, createCluster } from 'kubeling';
import { beforeAll, describe, expect, test } from 'vitest';
import { ensureNodeImage } from '../../scripts/sandbox/node-image.ts';
import { findFreePort } from '../../src/support/ports.ts';
import { installCondaTool } from '../support/conda.ts';
import { createScratchDirectory, createUniqueName, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { docker, inspectContainers, listOwnedResources, NOTHING } from './support/engine.ts';
import {
  appendingStatefulSet,
  BUSYBOX,
  LIST_POD_TRACES,
  POLL,
  pod,
  readMachineSysctls,
  runInNode,
  shellContainer,
  WAIT,
  workload,
} from './support/real-nodes.ts';

const name = createUniqueName();
const NODES = ['real-0', 'real-1'];
const sysctls = readMachineSysctls();
const cli = (...args: string[]) => kubeling([...args, '--name', name]);
const exec = (podName: string, ...command: string[]) =>
  kubectl(cluster, ['exec', podName, '--', 'busybox', ...command]);
const waitUntilReady = (podName: string) => cluster.waitForCondition(`pod/${podName}`, 'Ready', WAIT);
const listPodTraces = async () =>
  (await Promise.all(NODES.map((node) => runInNode(cluster, node, LIST_POD_TRACES)))).join('\n').trim();

let cluster: Cluster;
let config: ClusterConfig;
let hostPort: number;
let nodeImage: string;

beforeAll(async () => {
  nodeImage = await ensureNodeImage();
  hostPort = await findFreePort();
  config = {
    name,
    nodeImage,
    nodes: [
      { name: 'real', count: 2, real: true, ports: [{ nodePort: 30_080, hostPort }] },
      { name: 'simulated', count: 2 },
    ],
    images: [{ binary: '/bin/busybox', image: BUSYBOX }],
  };
  cluster = await createCluster(config);
});

describe.concurrent('workloads', () => {
  test('a client reaches a server on the other node, as do a node port and the apiserver', async ({ expect }) => {
    const serve = 'echo hello > /tmp/index.html; echo serving; exec httpd -f -p 8080 -h /tmp';
    await cluster.apply([
      pod('server', shellContainer(serve), { nodeName: 'real-1' }),
      pod('client', shellContainer('exec sleep 1000'), { nodeName: 'real-0' }),
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'web' },
        spec: {
          type: 'NodePort',
          selector: { app: 'server' },
          ports: [{ port: 80, targetPort: 8080, nodePort: 30_080 }],
        },
      },
    ]);
    await Promise.all([waitUntilReady('server'), waitUntilReady('client')]);
    await expect.poll(() => exec('client', 'wget', '-qO-', 'http://web'), POLL).toBe('hello');
    expect(await (await fetch(`http://127.0.0.1:${hostPort}`)).text()).toBe('hello\n');
    expect(await kubectl(cluster, ['get', '--raw', '/api/v1/namespaces/default/services/web:80/proxy/'])).toBe('hello');
    expect(await kubectl(cluster, ['logs', 'server'])).toBe('serving');

    const forward = kubeling(['kubectl', '--name', name, '--', 'port-forward', 'pod/server', ':8080'], {
      reject: false,
    });
    try {
      const { value: line } = await forward[Symbol.asyncIterator]().next();
      expect(await (await fetch(`http://${/127[\d.:]+/.exec(line)}`)).text()).toBe('hello\n');
    } finally {
      forward.kill();
      await forward;
    }
  });

  test("a chart's test really runs, and fails when its command does", async ({ expect }) => {
    const hook = pod('check', shellContainer('echo checked; test {{ .Values.answer }} = 42'), {
      restartPolicy: 'Never',
    });
    const chart = createScratchDirectory({
      'Chart.yaml': { apiVersion: 'v2', name: 'quiz', version: '1.0.0' },
      'templates/test.yaml': {
        ...hook,
        metadata: { name: '{{ .Release.Name }}', annotations: { 'helm.sh/hook': 'test' } },
      },
    });
    const helm = await installCondaTool('kubernetes-helm', 'helm');
    const runTest = async (release: string, answer: number) => {
      const options = { env: { KUBECONFIG: cluster.kubeconfigPath, HOME: chart } };
      await execa(helm, ['install', release, chart, '--set', `answer=${answer}`], options);
      return execa(helm, ['test', release], { ...options, reject: false });
    };
    const [right, wrong] = await Promise.all([runTest('right', 42), runTest('wrong', 41)]);
    expect([right.exitCode, wrong.exitCode]).toEqual([0, 1]);
    expect(await kubectl(cluster, ['logs', 'wrong'])).toBe('checked');
  });

  test('a container over its memory limit is OOM-killed', async ({ expect }) => {
    // containerd misses the kill of a container that ends before its cgroup is watched, so it is started again.
    const container = shellContainer('sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M', {
      resources: { limits: { memory: '32Mi' } },
    });
    await cluster.apply(pod('hungry', container, { restartPolicy: 'OnFailure' }));
    const findKill = ({ status }) =>
      status.containerStatuses
        ?.flatMap(({ state, lastState }) => [state.terminated, lastState.terminated])
        .find((each) => each?.reason === 'OOMKilled');
    expect(findKill(await cluster.waitFor('pod/hungry', findKill, WAIT)).exitCode).toBe(137);
  });

  test("a diagnosis saves the logs of a container's current and previous run", async ({ expect }) => {
    const script =
      'if [ -e /data/ran ]; then echo second; touch /data/ready; exec sleep 1000; fi; echo first | tee /data/ran; exit 1';
    const container = shellContainer(script, {
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
      readinessProbe: { exec: { command: ['busybox', 'test', '-e', '/data/ready'] }, periodSeconds: 1 },
    });
    await cluster.apply(pod('crashing', container, { volumes: [{ name: 'data', emptyDir: {} }] }));
    await waitUntilReady('crashing');
    const directory = /^Logs: (.*)$/m.exec(await cluster.diagnose())?.[1] as string;
    expect(readFileSync(join(directory, 'default_crashing_main.previous.log'), 'utf8')).toBe('first\n');
    expect(readFileSync(join(directory, 'default_crashing_main.log'), 'utf8')).toBe('second\n');
  });

  test('only a pod that asks for a simulated node gets one, and no address is shared', async ({ expect }) => {
    await cluster.apply([
      pod('plain', shellContainer('exec sleep 1000')),
      pod('asking', { name: 'main', image: 'absent:1' }, { runtimeClassName: 'simulated' }),
    ]);
    const [plain, asking] = await Promise.all([waitUntilReady('plain'), waitUntilReady('asking')]);
    expect(NODES).toContain(plain.spec.nodeName);
    expect(asking.spec.nodeName).toMatch(/^simulated-/);
    const addresses = (await cluster.list('nodes')).flatMap(({ spec, status }) => [
      spec.podCIDR,
      status.addresses.find(({ type }) => type === 'InternalIP').address,
    ]);
    expect(new Set(addresses).size).toBe(8);
  });

  test('images load from the engine and from archives, and one that is there is skipped', async ({ expect }) => {
    const image = `localhost/${name}:dev`;
    const directory = createScratchDirectory({
      Dockerfile: 'FROM scratch\nCOPY busybox /bin/busybox\nCOPY busybox /bin/tar\n',
    });
    writeFileSync(join(directory, 'busybox'), readFileSync('/bin/busybox'), { mode: 0o755 });
    await docker('build', '--quiet', '--tag', image, directory);
    await docker('save', image, '--output', join(directory, 'image.tar'));
    expect((await cli('load', 'image', image)).stdout).toBe(`Loaded ${image}.`);
    await docker('rmi', image);
    expect(await cluster.loadImage({ archive: join(directory, 'image.tar') })).toEqual([{ image, isNew: false }]);
    await expect(cluster.loadImage(image)).rejects.toThrow(`The engine has no image ${image}`);
    await expect(cluster.loadImage({ archive: '/bin/busybox' })).rejects.toThrow('is not an image archive');
    await expect(cluster.loadImage({ binary: join(directory, 'Dockerfile'), image })).rejects.toThrow(
      'is not a Linux executable',
    );

    await cluster.apply(pod('loaded', { name: 'main', image, command: ['busybox', 'sleep', '1000'] }));
    await waitUntilReady('loaded');
    await kubectl(cluster, ['cp', join(directory, 'Dockerfile'), 'loaded:/copied']);
    expect(await exec('loaded', 'head', '-1', '/copied')).toBe('FROM scratch');
  });

  test('doctor tries a privileged container', async ({ expect }) => {
    const { stdout } = await kubeling(['doctor', '--config', writeConfigFile({ nodeImage }), '--real-nodes', '2']);
    expect(stdout).toMatch(/real nodes.*privileged containers run/);
  });
});

test('a StatefulSet keeps its data across a restart, and a checkpoint starts its pod again', async () => {
  await cluster.reset();
  await cluster.apply(appendingStatefulSet('db'));
  await waitUntilReady('db-0');
  const checkpoint = await cluster.checkpoint();
  await cluster.remove('pod/db-0');
  await cluster.restore(checkpoint);
  const { status } = await cluster.get('pod/db-0');
  expect(status.containerStatuses).toMatchObject([{ ready: true, restartCount: 0 }]);
  expect(await exec('db-0', 'cat', '/data/log')).toMatch(/^started(\nstarted)+$/);
});

test('top reports real usage', async () => {
  await expect.poll(() => kubectl(cluster, ['top', 'node', 'real-0']), POLL).toMatch(/real-0 +\d+m .* [1-9]\d+Mi/);
});

test('a failed node loses its pods, and recovers', async () => {
  const { metadata, spec } = await cluster.get('pod/db-0');
  const { nodeName } = spec;
  await cluster.failNode(nodeName);
  await cluster.waitFor('pod/db-0', (next) => next.metadata.uid !== metadata.uid, WAIT);
  expect(await runInNode(cluster, nodeName, 'grep -l kubepods /proc/[0-9]*/cgroup; true')).toBe('');
  await cluster.recoverNode(nodeName);
  expect((await cluster.get(`node/${nodeName}`)).status.conditions).toContainEqual(
    expect.objectContaining({ type: 'Ready', status: 'True' }),
  );
});

test('a new node has the loaded images, and a reset undoes a scale and a deleted Node', async () => {
  const uids = (await cluster.list('nodes')).map(({ metadata }) => metadata.uid);
  await cluster.scaleNodes(3, { group: 'real' });
  const volumes = [{ name: 'host', hostPath: { path: '/mnt/data', type: 'DirectoryOrCreate' } }];
  const container = shellContainer('exec sleep 1000', { volumeMounts: [{ name: 'host', mountPath: '/host' }] });
  await cluster.apply(['real-0', 'real-2'].map((nodeName) => pod(nodeName, container, { nodeName, volumes })));
  await Promise.all([waitUntilReady('real-0'), waitUntilReady('real-2')]);
  await cluster.remove('node/real-1');

  await cluster.reset();
  expect((await cluster.list('nodes')).map(({ metadata }) => metadata.uid)).toEqual(uids);
  expect((await cluster.components()).map((component) => component.name)).not.toContain('real-2');
  expect(await listPodTraces()).toBe('');
  expect(await runInNode(cluster, 'real-0', 'ls /mnt')).toBe('');
});

test('20 rounds of deploy and reset leave no process behind', { timeout: 600_000 }, async () => {
  // It ignores SIGTERM, and has the default grace period.
  const containers = [shellContainer('exec sleep 1000')];
  const hasStartedSandbox = async () => (await runInNode(cluster, 'real-0', 'ls /var/log/pods')) !== '';
  for (let round = 0; round < 20; round++) {
    await cluster.apply(workload('DaemonSet', 'sleeper', { containers }));
    // Other resets interrupt the start of the pods.
    if (round % 5 === 4) await cluster.waitForRollout('daemonset/sleeper', WAIT);
    else if (round % 2 === 0) await expect.poll(hasStartedSandbox, POLL).toBe(true);
    await cluster.reset();
    expect(await listPodTraces(), `round ${round}`).toBe('');
  }
  expect(await cluster.list('pods')).toEqual([]);
});

async function suspendSchedulerDuringBinding() {
  const { Id } = (await inspectContainers(name))['kube-scheduler'];
  await cluster.waitFor('pod/db-0', () => true, WAIT);
  await docker('kill', '--signal', 'STOP', Id);
  await sleep(4000);
  await docker('kill', '--signal', 'CONT', Id);
}

test('apply waits for a pod that is scheduled late, and a reset returns its volume to its content', async () => {
  const manifests = createScratchDirectory({ 'db.json': appendingStatefulSet('db') });
  const applyManifests = async () => {
    await cluster.reconfigure({ ...config, manifests });
    expect((await cluster.get('pod/db-0')).status.containerStatuses).toMatchObject([{ ready: true }]);
  };
  await Promise.all([applyManifests(), suspendSchedulerDuringBinding()]);
  await exec('db-0', 'sh', '-c', 'echo written by a test >> /data/log');
  await cluster.reset();
  expect(await exec('db-0', 'cat', '/data/log')).toBe('started\nstarted');
});

test('a reset restarts a node whose container runtime does not respond', async () => {
  const { nodeName } = (await cluster.get('pod/db-0')).spec;
  await runInNode(cluster, nodeName, `kill -STOP $(grep -l '^containerd-shim' /proc/[0-9]*/comm | cut -d / -f 3)`);
  await cluster.reset();
  expect((await cluster.get('pod/db-0')).status.containerStatuses).toMatchObject([{ ready: true, restartCount: 0 }]);
  expect(await exec('db-0', 'cat', '/data/log')).toBe('started\nstarted');
});

test('pods run again after stop and start, and delete leaves nothing', async () => {
  await cluster.stop();
  await cluster.start();
  await expect.poll(() => exec('db-0', 'cat', '/data/log'), POLL).toBe('started\nstarted\nstarted');

  await cluster.delete();
  expect(await listOwnedResources(name)).toEqual(NOTHING);
  expect(readMachineSysctls()).toEqual(sysctls);
});
