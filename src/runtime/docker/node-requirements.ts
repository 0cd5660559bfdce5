// What the containers of real nodes need from an engine and its machine.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { release } from 'node:os';
import { json } from 'node:stream/consumers';
import type { ComponentSpec } from '../../spec/component.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import { getImage } from './container-config.ts';
import { describeEndpoint } from './endpoint.ts';
import { type Engine, EngineApiError, ignoreEngineStatus } from './engine.ts';
import { runContainer } from './output.ts';

/** An idle node has up to 8, and on cgroup v2 each container adds one. */
const INOTIFY_INSTANCES_PER_NODE = 32;
const INOTIFY_WATCHES_PER_NODE = 2048;

export interface NodeEngineInfo {
  KernelVersion?: string;
  CgroupVersion?: string;
  CgroupDriver?: string;
  MemoryLimit?: boolean;
  CpuCfsQuota?: boolean;
  PidsLimit?: boolean;
}

export interface InotifyLimits {
  max_user_instances: number;
  max_user_watches: number;
}

/** Returns one sentence with its fix for each requirement that is not met. `inotify` is unknown in a virtual machine. */
export function findMissingRequirements(info: NodeEngineInfo, nodeCount: number, inotify?: InotifyLimits): string[] {
  const problems: string[] = [];
  // Podman reports none of the three correctly. The node itself checks them when it starts.
  const controllers = Object.entries({ cpu: info.CpuCfsQuota, memory: info.MemoryLimit, pids: info.PidsLimit });
  const missing = controllers.filter(([, isAvailable]) => isAvailable === false).map(([name]) => name);
  if (info.CgroupDriver === 'none' || missing.length > 0) {
    problems.push(
      `cgroup delegation: the engine cannot use the controllers ${missing.join(', ') || 'cpu, memory, pids'}. ` +
        'For a rootless engine, use cgroup v2 and set Delegate=yes for user@.service.',
    );
  }
  const required: InotifyLimits = {
    max_user_instances: INOTIFY_INSTANCES_PER_NODE * nodeCount,
    max_user_watches: INOTIFY_WATCHES_PER_NODE * nodeCount,
  };
  for (const [name, minimum] of Object.entries(required) as [keyof InotifyLimits, number][]) {
    if (!inotify || inotify[name] >= minimum) continue;
    problems.push(
      `inotify limits: fs.inotify.${name} is ${inotify[name]}, and ${nodeCount} real nodes need ${minimum}. ` +
        `Run: sudo sysctl fs.inotify.${name}=${minimum}`,
    );
  }
  return problems;
}

function readInotifyLimits(): InotifyLimits {
  const readLimit = (name: string) => Number(readFileSync(`/proc/sys/fs/inotify/${name}`, 'utf8'));
  return { max_user_instances: readLimit('max_user_instances'), max_user_watches: readLimit('max_user_watches') };
}

/** For `.catch`: names the requirement when an engine refuses to create or start a node's container. */
export function explainPrivilegedRefusal(error: unknown): never {
  if (!(error instanceof EngineApiError && /privileged|operation not permitted|denied/i.test(error.reason)))
    throw error;
  throw new KubelingError(
    `${error.message}\nReal nodes need privileged containers. Use an engine that allows \`docker run --privileged\`.`,
    { cause: error },
  );
}

/** Returns false if the engine has no image to try with. */
async function probePrivileges(engine: Engine, image: string, signal: AbortSignal): Promise<boolean> {
  const config = {
    name: `kubeling-probe-${randomBytes(6).toString('hex')}`,
    Image: image,
    Entrypoint: ['mount'],
    Cmd: ['-t', 'tmpfs', 'tmpfs', '/mnt'],
    HostConfig: { Privileged: true, UsernsMode: 'host', NetworkMode: 'none' },
  };
  const result = await runContainer(engine, config, signal)
    .catch(ignoreEngineStatus(404))
    .catch(explainPrivilegedRefusal);
  if (!result?.exitCode) return result !== undefined;
  throw new KubelingError(
    `Real nodes need privileged containers, and one of ${image} cannot mount a file system.\n${indentLines(result.output.trim())}`,
  );
}

export async function checkNodeRequirements(
  engine: Engine,
  nodes: ComponentSpec[],
  { signal, probes }: { signal: AbortSignal; probes: boolean },
): Promise<string> {
  const reply = engine.stream('describe itself', { method: 'GET', path: '/info', signal });
  const info = (await json(reply)) as NodeEngineInfo & { BuildahVersion?: string };
  const sharesKernel = process.platform === 'linux' && info.KernelVersion === release();
  const trustedInfo = info.BuildahVersion ? {} : info;
  const problems = findMissingRequirements(trustedInfo, nodes.length, sharesKernel ? readInotifyLimits() : undefined);
  if (problems.length > 0) {
    throw new KubelingError(
      `The Docker engine at ${describeEndpoint(engine.endpoint)} cannot run real nodes.\n${indentLines(problems.join('\n'))}`,
    );
  }
  const isProbed = probes && nodes[0] !== undefined && (await probePrivileges(engine, getImage(nodes[0]), signal));
  const privileges = isProbed
    ? 'privileged containers run'
    : 'privileged containers are untried until `kubeling fetch`';
  return `cgroup v${info.CgroupVersion}; ${privileges}`;
}
