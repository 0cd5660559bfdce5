import { readFileSync } from 'node:fs';
import type { Cluster } from 'kubeling';
import { docker, inspectContainers } from './engine.ts';

export const BUSYBOX = 'busybox:test';
export const POLL = { timeout: 60_000, interval: 100 };
export const WAIT = { timeout: 60_000 };

export const shellContainer = (script: string, fields = {}) => ({
  name: 'main',
  image: BUSYBOX,
  args: ['sh', '-c', script],
  ...fields,
});

export const pod = (name: string, container: object, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, labels: { app: name } },
  spec: { containers: [container], terminationGracePeriodSeconds: 0, ...spec },
});

export const workload = (kind: string, name: string, podSpec: object, spec = {}) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: podSpec },
    ...spec,
  },
});

/** A StatefulSet whose container appends a line to its volume at each start. */
export const appendingStatefulSet = (name: string) =>
  workload(
    'StatefulSet',
    name,
    {
      terminationGracePeriodSeconds: 0,
      containers: [
        shellContainer('echo started >> /data/log; exec sleep 1000', {
          volumeMounts: [{ name: 'data', mountPath: '/data' }],
          readinessProbe: { exec: { command: ['busybox', 'pidof', 'sleep'] }, periodSeconds: 1 },
        }),
      ],
    },
    {
      volumeClaimTemplates: [
        {
          metadata: { name: 'data' },
          spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
        },
      ],
    },
  );

export async function runInNode(cluster: Cluster, node: string, script: string): Promise<string> {
  return docker('exec', (await inspectContainers(cluster.name))[node].Id, 'bash', '-c', script);
}

/** Prints each process, container, mount, file and network device of a pod. */
export const LIST_POD_TRACES = `
  grep -l kubepods /proc/[0-9]*/cgroup 2>/dev/null
  grep -l '^containerd-shim' /proc/[0-9]*/comm 2>/dev/null
  ctr -n k8s.io containers ls -q
  grep -E '/var/lib/kubelet/pods|/run/netns/|/run/containerd/' /proc/self/mountinfo
  find /var/lib/kubelet/pods /var/log/pods /var/lib/kubeling/volumes -mindepth 1 -maxdepth 1
  ip -o link show type veth | grep -v ' eth0@'
  true`;

/** What a kubelet or kube-proxy would write for the whole machine. */
export const readMachineSysctls = () =>
  [
    'vm/overcommit_memory',
    'vm/panic_on_oom',
    'kernel/panic',
    'kernel/panic_on_oops',
    'kernel/keys/root_maxkeys',
    'kernel/keys/root_maxbytes',
  ].map((name) => readFileSync(`/proc/sys/${name}`, 'utf8'));
