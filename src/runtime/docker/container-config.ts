import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { join, posix } from 'node:path';
import type { ContainerCreateOptions, HostConfig, MountSettings } from 'dockerode';
import type { ComponentSpec } from '../../spec/component.ts';
import { IMAGES_DIRECTORY, type RuntimeContext } from '../../spec/runtime.ts';
import { UsageError } from '../../support/errors.ts';
import { getComponentDirectory, getFilesDirectory } from '../component-directory.ts';
import { type AddressTable, getBoundAddress } from '../ports.ts';
import { type EngineCapabilities, ROOT_USER } from './capabilities.ts';
import { getNetworkName, getResourceLabels, getResourceName } from './names.ts';
import { DATA_PATH, FILES_PATH } from './placement.ts';

export const SECURITY_OPTIONS = {
  CapDrop: ['ALL'],
  // The official kube-apiserver has the first as a file capability, and cannot be executed without it.
  // With the second, root reads the user's 0600 files under whichever owner a virtual machine shows.
  CapAdd: ['NET_BIND_SERVICE', 'DAC_OVERRIDE'],
  // SELinux would deny containers access to the user's files, and kubeling must not relabel them.
  SecurityOpt: ['no-new-privileges', 'label=disable'],
  LogConfig: { Type: 'json-file', Config: { 'max-size': '10m', 'max-file': '2' } },
} satisfies HostConfig;

/** Podman passes its own proxy variables to every container that does not set them. */
const NO_PROXIES = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => [name, '']),
);

export function assertRunnable({ name, program, workload, mounts = [] }: ComponentSpec): void {
  const createError = (problem: string, advice: string) =>
    new UsageError(`The docker runtime cannot run ${name}: ${problem}.\n${advice}`);
  const field = `components.${name}`;
  if (!program.image) throw createError('it has no image', `Set ${field}.image, or use --runtime binary.`);
  // A custom component may have both, one for each runtime. A built-in component always has an image.
  if (program.binary && program.command === program.name) {
    throw createError(
      'it was given a binary',
      `Set ${field}.image in place of ${field}.binary, or use --runtime binary.`,
    );
  }
  if ((workload?.replicas ?? 1) > 1) {
    throw createError('it has several replicas', `Remove ${field}.replicas, or use --runtime kubernetes.`);
  }
  for (const { hostPath, mountPath } of mounts) {
    if (!statSync(hostPath, { throwIfNoEntry: false })) {
      throw createError(`it mounts ${hostPath}, which does not exist`, `Create it, or correct ${field}.mounts.`);
    }
    if (!posix.isAbsolute(mountPath) || [FILES_PATH, DATA_PATH].includes(posix.resolve(mountPath))) {
      const problem = `a mountPath must be absolute, and neither ${FILES_PATH} nor ${DATA_PATH}`;
      throw createError(problem, `Correct ${mountPath} in ${field}.mounts.`);
    }
  }
}

/** `assertRunnable` has rejected specs without an image. */
export const getImage = ({ program }: ComponentSpec) => program.image as string;

/** Empty files that serve as mount points for the user's mounts inside the read-only directory. */
export function createMountPointFiles({ mounts = [] }: ComponentSpec): Record<string, Buffer> {
  const points = mounts.flatMap(({ hostPath, mountPath }) => {
    const name = posix.relative(FILES_PATH, mountPath);
    if (name.startsWith('../') || name === '..') return [];
    return statSync(hostPath, { throwIfNoEntry: false })?.isDirectory() ? `${name}/.mount` : name;
  });
  return Object.fromEntries(points.map((name) => [name, Buffer.alloc(0)]));
}

/** Only root can write to a new volume. Any other user shares this machine's file system, and gets a directory. */
export function getDataMount(context: RuntimeContext, component: string, { user }: EngineCapabilities): MountSettings {
  return user === ROOT_USER
    ? { Type: 'volume', Source: getResourceName(context, component), Target: DATA_PATH }
    : { Type: 'bind', Source: join(getComponentDirectory(context, component), 'data'), Target: DATA_PATH };
}

export function buildContainerConfig(
  context: RuntimeContext,
  spec: ComponentSpec,
  { capabilities, published }: { capabilities: EngineCapabilities; published: AddressTable },
): ContainerCreateOptions {
  const { name, program, mounts = [] } = spec;
  const network = getNetworkName(context);
  const bindings = Object.entries(spec.ports)
    .filter(([, { audience }]) => audience !== 'self')
    .map(([portName, { defaultPort }]) => {
      const { host, port } = getBoundAddress(published, name, portName);
      return [`${defaultPort}/tcp`, [{ HostIp: host, HostPort: String(port) }]] as const;
    });
  const createBindMount = (Source: string, Target: string, ReadOnly: boolean): MountSettings => ({
    Type: 'bind',
    Source,
    Target,
    ReadOnly,
  });
  const config: ContainerCreateOptions = {
    Image: program.image,
    Entrypoint: program.command ? [program.command] : undefined,
    Cmd: spec.args,
    Env: Object.entries({ ...NO_PROXIES, ...spec.env }).map(([variable, value]) => `${variable}=${value}`),
    WorkingDir: spec.workingDirectory,
    User: capabilities.user,
    Hostname: name,
    Labels: getResourceLabels(context, name),
    ExposedPorts: Object.fromEntries(bindings.map(([port]) => [port, {}])),
    NetworkingConfig: { EndpointsConfig: { [network]: { Aliases: [name] } } },
    HostConfig: {
      ...SECURITY_OPTIONS,
      NetworkMode: network,
      UsernsMode: capabilities.remapsUsers ? 'host' : undefined,
      PortBindings: Object.fromEntries(bindings),
      Mounts: [
        createBindMount(getFilesDirectory(context, name), FILES_PATH, true),
        ...(spec.storesData ? [getDataMount(context, name, capabilities)] : []),
        ...mounts.map(({ hostPath, mountPath, readOnly }) => createBindMount(hostPath, mountPath, readOnly)),
      ],
    },
  };
  return spec.node ? convertToNodeConfig(config, context, spec) : config;
}

function convertToNodeConfig(
  config: ContainerCreateOptions,
  context: RuntimeContext,
  spec: ComponentSpec,
): ContainerCreateOptions {
  const volume = getResourceName(context, spec.name);
  const { NetworkMode, UsernsMode, PortBindings, LogConfig } = config.HostConfig ?? {};
  const HostConfig: HostConfig & { CgroupnsMode: string } = {
    ...{ NetworkMode, UsernsMode, PortBindings, LogConfig },
    Privileged: true,
    Init: true,
    CgroupnsMode: 'private',
    Tmpfs: { '/run': 'exec', '/tmp': 'exec' },
    Mounts: [
      { Type: 'bind', Source: getFilesDirectory(context, spec.name), Target: FILES_PATH, ReadOnly: true },
      { Type: 'bind', Source: join(context.directory, IMAGES_DIRECTORY), Target: '/kubeling-images', ReadOnly: true },
      // Overlayfs needs a volume. It is filled from the image, so another image needs another volume.
      { Type: 'volume', Source: `${volume}.${hash('sha256', getImage(spec)).slice(0, 8)}`, Target: '/var' },
      { Type: 'volume', Source: volume, Target: DATA_PATH },
    ],
  };
  // The image's stop signal is systemd's.
  return { ...config, User: ROOT_USER, StopSignal: 'SIGTERM', HostConfig };
}
