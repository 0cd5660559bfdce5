import { json } from 'node:stream/consumers';
import { KubelingError } from '../../support/errors.ts';
import { describeEndpoint } from './endpoint.ts';
import type { Engine } from './engine.ts';

/** The differences between engines that affect a cluster. */
export interface EngineCapabilities {
  /** The container user, chosen so that containers can read the user's files and the user can delete theirs. */
  user: string;
  /** The engine remaps user IDs. A container must opt out to read the user's files. */
  remapsUsers: boolean;
  /** How a container reaches this machine: through its network's gateway, through a VM's host name, or not at all. */
  routeToHost: 'gateway' | 'name' | 'none';
}

export interface EngineInfo {
  OSType?: string;
  OperatingSystem?: string;
  SecurityOptions?: string[] | null;
}

export const ROOT_USER = '0:0';

export function deriveCapabilities(
  info: EngineInfo,
  host: { platform: string; uid?: number; gid?: number },
): EngineCapabilities {
  const hasSecurityOption = (option: string) =>
    info.SecurityOptions?.some((each) => each.startsWith(`name=${option}`)) ?? false;
  const remapsUsers = hasSecurityOption('userns');
  // A VM's file sharing, like a rootless engine, maps root in a container to the user.
  if (host.platform !== 'linux' || info.OperatingSystem?.includes('Docker Desktop')) {
    return { user: ROOT_USER, remapsUsers, routeToHost: 'name' };
  }
  if (hasSecurityOption('rootless')) return { user: ROOT_USER, remapsUsers, routeToHost: 'none' };
  return { user: host.uid ? `${host.uid}:${host.gid}` : ROOT_USER, remapsUsers, routeToHost: 'gateway' };
}

export async function fetchCapabilities(engine: Engine, signal: AbortSignal): Promise<EngineCapabilities> {
  const reply = engine.stream('describe itself', { method: 'GET', path: '/info', signal });
  const info = (await json(reply)) as EngineInfo;
  if (info.OSType === 'windows') {
    const endpointDescription = describeEndpoint(engine.endpoint);
    throw new KubelingError(
      `The Docker engine at ${endpointDescription} runs Windows containers. Switch it to Linux containers.`,
    );
  }
  return deriveCapabilities(info, { platform: process.platform, uid: process.getuid?.(), gid: process.getgid?.() });
}
