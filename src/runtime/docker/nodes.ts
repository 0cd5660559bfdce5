// The operations on the containers of real nodes.
import { randomBytes } from 'node:crypto';
import { createWriteStream, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { ContainerInspectInfo } from 'dockerode';
import type { ComponentSpec } from '../../spec/component.ts';
import type { CommandResult, NodeHost, RuntimeContext } from '../../spec/runtime.ts';
import { writePrivateFile } from '../../support/files.ts';
import { waitUntil } from '../../support/wait.ts';
import { getComponentDirectory, getFilesDirectory } from '../component-directory.ts';
import { getImage, SECURITY_OPTIONS } from './container-config.ts';
import { type Engine, ignoreEngineStatus } from './engine.ts';
import { getNetworkName, getResourceLabels, getResourceName } from './names.ts';
import { checkNodeRequirements } from './node-requirements.ts';
import { demultiplexStream, runContainer } from './output.ts';
import { FILES_PATH } from './placement.ts';

const SCRIPT_PATH = `${FILES_PATH}/node.sh`;

const formatEnvironment = (env: Record<string, string>): string[] =>
  Object.entries(env).map((entry) => entry.join('='));

export class DockerNodeHost implements NodeHost {
  readonly #engine: Engine;
  readonly #context: RuntimeContext;

  constructor(engine: Engine, context: RuntimeContext) {
    this.#engine = engine;
    this.#context = context;
  }

  checkRequirements(nodes: ComponentSpec[], options: { signal: AbortSignal; probes: boolean }): Promise<string> {
    return checkNodeRequirements(this.#engine, nodes, options);
  }

  #inspectContainer(component: string): Promise<ContainerInspectInfo> {
    const name = getResourceName(this.#context, component);
    return this.#engine.call(`look up ${name}`, (docker) => docker.getContainer(name).inspect());
  }

  async getIp(component: string): Promise<string | undefined> {
    const { NetworkSettings } = await this.#inspectContainer(component);
    return NetworkSettings.Networks[getNetworkName(this.#context)]?.IPAddress || undefined;
  }

  async runCommand(
    node: string,
    args: string[],
    { env = {}, signal }: { env?: Record<string, string>; signal: AbortSignal },
  ): Promise<CommandResult> {
    const name = getResourceName(this.#context, node);
    const operation = `run ${args[0]} in ${name}`;
    const config = {
      Cmd: ['bash', SCRIPT_PATH, ...args],
      Env: formatEnvironment(env),
      AttachStdout: true,
      AttachStderr: true,
    };
    const exec = await this.#engine.call(operation, (docker) => docker.getContainer(name).exec(config));
    const request = { method: 'POST', path: `/exec/${exec.id}/start`, body: { Detach: false }, signal };
    const output = await buffer(this.#engine.stream(operation, request, demultiplexStream));
    const getFinalState = async () => {
      const state = await this.#engine.call(operation, () => exec.inspect());
      return !state.Running && state;
    };
    return { exitCode: (await waitUntil(getFinalState, { signal })).ExitCode ?? undefined, output: output.toString() };
  }

  /** The component has neither the tools nor the capability, so a container in its network namespace does it. */
  async setRoutes(
    component: string,
    node: ComponentSpec,
    routes: string[],
    signal: AbortSignal,
  ): Promise<CommandResult> {
    const { State } = await this.#inspectContainer(component);
    const stampPath = join(getComponentDirectory(this.#context, component), 'routes');
    const stamp = [State.StartedAt, ...routes].join('\n');
    if (!State.Running || (existsSync(stampPath) && readFileSync(stampPath, 'utf8') === stamp))
      return { exitCode: 0, output: '' };
    rmSync(stampPath, { force: true });
    const config = {
      name: `${getResourceName(this.#context, component)}-routes-${randomBytes(3).toString('hex')}`,
      Image: getImage(node),
      Entrypoint: ['bash'],
      Cmd: [SCRIPT_PATH, 'set_routes', ...routes],
      Env: formatEnvironment(node.env),
      Labels: getResourceLabels(this.#context),
      HostConfig: {
        ...SECURITY_OPTIONS,
        CapAdd: ['NET_ADMIN', 'DAC_OVERRIDE'],
        UsernsMode: 'host',
        NetworkMode: `container:${getResourceName(this.#context, component)}`,
        Mounts: [
          {
            Type: 'bind' as const,
            Source: getFilesDirectory(this.#context, node.name),
            Target: FILES_PATH,
            ReadOnly: true,
          },
        ],
      },
    };
    const result = await runContainer(this.#engine, config, signal);
    if (result.exitCode === 0) writePrivateFile(stampPath, stamp);
    return result;
  }

  async findImageId(reference: string): Promise<string | undefined> {
    const image = await this.#engine
      .call(`look up the image ${reference}`, (docker) => docker.getImage(reference).inspect())
      .catch(ignoreEngineStatus(404));
    return image?.Id;
  }

  saveImage(reference: string, file: string, signal: AbortSignal): Promise<void> {
    const request = { method: 'GET', path: '/images/get', query: { names: reference }, signal };
    return pipeline(this.#engine.stream(`export ${reference}`, request), createWriteStream(file, { mode: 0o600 }));
  }
}
