import { readCliConfig } from './cli-config.ts';

/** The name under which `docker login` keeps Docker Hub's credentials. */
const HUB = 'https://index.docker.io/v1/';

export interface RegistryCredentials {
  serveraddress: string;
  username?: string;
  password?: string;
  identitytoken?: string;
}

/** The registry of an image, as `docker login` names it. */
export function getRegistry(reference: string): string {
  const first = /^([^/]*[.:][^/]*|localhost)\//.exec(reference)?.[1];
  return !first || first === 'docker.io' || first === 'index.docker.io' ? HUB : first;
}

/** Returns the credentials that `docker login` stored for an image's registry, in a helper or in config.json. */
export async function findRegistryCredentials(
  reference: string,
  signal: AbortSignal,
): Promise<RegistryCredentials | undefined> {
  const serveraddress = getRegistry(reference);
  const { auths = {}, credHelpers = {}, credsStore } = readCliConfig();
  const helper = credHelpers[serveraddress] ?? credsStore;
  if (helper) return queryCredentialHelper(helper, serveraddress, signal);

  const stored = Object.entries(auths).find(([server]) => getHost(server) === getHost(serveraddress))?.[1];
  if (!stored) return undefined;
  const [username, ...password] = Buffer.from(stored.auth ?? '', 'base64')
    .toString()
    .split(':');
  return { serveraddress, username, password: password.join(':'), identitytoken: stored.identitytoken };
}

const getHost = (server: string) => server.replace(/^https?:\/\//, '').split('/')[0];

async function queryCredentialHelper(
  helper: string,
  serveraddress: string,
  cancelSignal: AbortSignal,
): Promise<RegistryCredentials | undefined> {
  const { execa } = await import('execa');
  const options = { input: serveraddress, cancelSignal, reject: false } as const;
  const { failed, stdout } = await execa(`docker-credential-${helper}`, ['get'], options);
  // It also fails when it merely has no entry, and public images need none.
  if (failed) return undefined;
  const { Username, Secret } = JSON.parse(stdout);
  return Username === '<token>'
    ? { serveraddress, identitytoken: Secret }
    : { serveraddress, username: Username, password: Secret };
}
