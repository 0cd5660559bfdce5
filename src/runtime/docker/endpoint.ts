import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { KubelingError } from '../../support/errors.ts';
import { readJsonFile } from '../../support/files.ts';
import { getDockerConfigDirectory, readCliConfig } from './cli-config.ts';

export interface EngineEndpoint {
  /** Such as `unix:///var/run/docker.sock`. */
  url: string;
  /** The source of the address, for messages. */
  origin: string;
  /** Contains ca.pem, cert.pem and key.pem. Present if the engine uses TLS. */
  tlsDirectory?: string;
}

/** Finds the engine in the docker CLI's order: DOCKER_HOST, the current context, the default socket. */
export function findEndpoint(): EngineEndpoint {
  const { DOCKER_HOST, DOCKER_CONTEXT, DOCKER_TLS_VERIFY, DOCKER_CERT_PATH } = process.env;
  if (DOCKER_HOST) {
    const url = DOCKER_HOST.includes('://') ? DOCKER_HOST : `tcp://${DOCKER_HOST}`;
    const tlsDirectory = DOCKER_TLS_VERIFY ? resolve(DOCKER_CERT_PATH || getDockerConfigDirectory()) : undefined;
    return { url, origin: 'DOCKER_HOST', tlsDirectory };
  }
  const context = DOCKER_CONTEXT || readCliConfig().currentContext;
  return context && context !== 'default'
    ? readContextEndpoint(context)
    : { url: findDefaultSocket(), origin: 'the usual socket' };
}

function readContextEndpoint(name: string): EngineEndpoint {
  const id = createHash('sha256').update(name).digest('hex');
  const contexts = join(getDockerConfigDirectory(), 'contexts');
  const stored = readJsonFile<{ Endpoints?: { docker?: { Host?: string } } }>(join(contexts, 'meta', id, 'meta.json'));
  const url = stored?.Endpoints?.docker?.Host;
  if (!url) {
    throw new KubelingError(
      `The Docker context "${name}" is selected, but ${contexts} does not have it.\n` +
        'Choose another with `docker context use`, or set DOCKER_HOST.',
    );
  }
  const tlsDirectory = join(contexts, 'tls', id, 'docker');
  return {
    url,
    origin: `the Docker context "${name}"`,
    tlsDirectory: existsSync(tlsDirectory) ? tlsDirectory : undefined,
  };
}

function findDefaultSocket(): string {
  if (process.platform === 'win32') return 'npipe:////./pipe/docker_engine';
  const session = process.env.XDG_RUNTIME_DIR;
  const defaultPath = '/var/run/docker.sock';
  const candidates = [
    defaultPath,
    join(homedir(), '.docker/run/docker.sock'),
    ...(session ? [join(session, 'docker.sock'), join(session, 'podman/podman.sock')] : []),
    '/run/podman/podman.sock',
  ];
  return `unix://${candidates.find((path) => existsSync(path)) ?? defaultPath}`;
}

export const describeEndpoint = ({ url, origin }: EngineEndpoint): string => `${url} (from ${origin})`;

/** Returns the connection address. Throws for a remote engine. */
export function parseEndpointAddress(
  endpoint: EngineEndpoint,
): { socketPath: string } | { host: string; port: number } {
  const socketPath = /^(?:unix|npipe):\/\/(.+)/.exec(endpoint.url)?.[1];
  if (socketPath) return { socketPath };
  const [, host, port] = /^tcp:\/\/(localhost|127\.\d+\.\d+\.\d+)(?::(\d+))?\/?$/.exec(endpoint.url) ?? [];
  if (host) return { host, port: Number(port ?? (endpoint.tlsDirectory ? 2376 : 2375)) };
  throw new KubelingError(
    `Cannot use the Docker engine at ${describeEndpoint(endpoint)}.\n` +
      "  Containers mount this machine's files and publish on its loopback, so the engine must be on this machine.\n" +
      'Select one at unix://, npipe:// or tcp://127.0.0.1, or use --runtime kubernetes to run elsewhere.',
  );
}
