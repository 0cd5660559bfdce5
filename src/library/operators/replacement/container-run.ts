// One run of the local process as the container of one pod.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { KubeObject } from '../../../kube/objects.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { KubelingError } from '../../../support/errors.ts';
import { PROCESS_ID_PREFIX } from '../../../support/replacement.ts';
import { createAbortController } from '../../../support/wait.ts';
import { buildCommandEnvironment } from '../../command-environment.ts';
import type { Session } from '../../session.ts';
import { lockWebhookPort } from '../../webhooks/port-lock.ts';
import { OperatorProcess, type ProcessOptions } from '../operator-process.ts';
import { deleteStaleLeaderLeases } from '../restart.ts';
import { buildContainerEnvironment, listContainerArguments } from './container-command.ts';
import { getTemplateHash } from './deployment-pods.ts';
import { assertExecutable, prepareMountNamespace } from './mount-namespace.ts';
import { PodSources } from './pod-sources.ts';
import { listContainerPorts, runProbes } from './probes.ts';
import type { SimulatorChannel } from './simulator-channel.ts';
import { writeVolumes } from './volumes.ts';

export interface RunOptions extends ProcessOptions {
  /** Only the user's overrides. */
  env: NodeJS.ProcessEnv;
  liveness: boolean;
}

export interface ContainerRun extends AsyncDisposable {
  pod: KubeObject;
  containerID: string;
  process: OperatorProcess;
}

/** The ports on which a connection to 127.0.0.1 would reach a program. */
async function listListeningPorts(): Promise<number[]> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => readFile(`/proc/net/${name}`, 'utf8').catch(logIgnoredError(`Reading ${name}`))),
  );
  const listeners = tables.join('').matchAll(/^ *\d+: (?:0+|(?:0+FFFF0000)?0100007F):(\w{4}) \S+ 0A /gm);
  return [...new Set(listeners.map(([, port]) => Number.parseInt(port as string, 16)))];
}

export async function startContainerRun(
  session: Session,
  channel: SimulatorChannel,
  { pod, containerName }: { pod: KubeObject; containerName: string },
  options: RunOptions,
): Promise<ContainerRun> {
  const { controlPlane } = session;
  const api = await controlPlane.getApiClient();
  const container: KubeObject = pod.spec.containers.find(({ name }: KubeObject) => name === containerName);
  await using cleanup = new AsyncDisposableStack();
  const ports = listContainerPorts(container);
  // In ascending order, so that two tests cannot each hold a port that the other waits for.
  for (const port of ports) cleanup.defer(await lockWebhookPort(session, port));

  const scratch = mkdtempSync(join(controlPlane.directory, 'replacement-'));
  cleanup.defer(() => rm(scratch, { recursive: true, force: true }));
  const controller = createAbortController();
  const { signal } = controller;
  const sources = new PodSources(api, pod, signal);
  cleanup.defer(() => controller.abort());
  const readContainerInputs = async () => {
    const variables = await buildContainerEnvironment(sources, container, api.connection.server);
    return { variables, mounts: await writeVolumes(sources, container, variables, join(scratch, 'volumes')) };
  };
  const [{ variables, mounts }, foreignPorts] = await Promise.all([
    readContainerInputs(),
    listListeningPorts(),
    deleteStaleLeaderLeases(controlPlane, pod.metadata.namespace),
  ]);
  const usedPort = ports.find((port) => foreignPorts.includes(port));
  if (usedPort) {
    throw new KubelingError(
      `The container ${containerName} uses port ${usedPort}, on which another program on this machine listens. ` +
        'Stop that program, or change the port in the Deployment.',
    );
  }

  // Many clients prefer ~/.kube/config to the in-cluster configuration, and would reach the user's own cluster.
  const kubeDirectory = join(homedir(), '.kube');
  if (existsSync(kubeDirectory)) {
    mkdirSync(join(scratch, 'kube'));
    mounts.push({ source: join(scratch, 'kube'), target: kubeDirectory, isReadOnly: false });
  }
  const cwd = resolve(options.cwd ?? '.');
  // The container's PATH describes the image.
  const overrides = { KUBECONFIG: undefined, ...Object.fromEntries(variables), PATH: process.env.PATH, ...options.env };
  const env = buildCommandEnvironment(controlPlane, overrides);
  const command = [...options.command, ...listContainerArguments(container, variables)];
  assertExecutable(command[0] as string, cwd, env.PATH);
  const wrapCommand = prepareMountNamespace(mounts, scratch, { cwd, env });

  const containerID = `${PROCESS_ID_PREFIX}${crypto.randomUUID()}`;
  const podState = { containerID, podName: pod.metadata.name, templateHash: getTemplateHash(pod), foreignPorts };
  channel.reportStart({ ...podState, isStarted: !container.startupProbe, isReady: false });
  const onOutput = (text: string, stream: 'stdout' | 'stderr') => {
    channel.reportOutput(text);
    options.onOutput?.(text, stream);
  };
  const child = await OperatorProcess.start({
    ...options,
    command,
    env,
    onOutput,
    launchCommand: wrapCommand(command),
  });
  cleanup.defer(async () => {
    controller.abort();
    await child.stop();
  });
  void child.closed.then((exitCode) => {
    if (!signal.aborted) channel.reportChange({ exitCode, isReady: false });
    controller.abort();
  });

  const runCommand = (words: string[], signal: AbortSignal) => {
    const [program = '', ...args] = wrapCommand(words);
    return promisify(execFile)(program, args, { env, signal }).catch(({ stdout, stderr, code }) => {
      throw new KubelingError(`${stdout}${stderr}`.trim() || `exit code ${code}`);
    });
  };
  const onChange = channel.reportChange.bind(channel);
  void runProbes({ container, liveness: options.liveness, runCommand, onChange, signal }).then((probeFailure) => {
    if (!probeFailure) return;
    onChange({ probeFailure });
    return child.kill(`${probeFailure}. To pause it in a debugger, pass liveness: false or --no-liveness.`);
  });
  const resources = cleanup.move();
  return { pod, containerID, process: child, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}
