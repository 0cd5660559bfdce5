// Inspects a cluster from outside, as a user with a shell could.

import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { request as plainRequest } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { type Address, formatHostPort } from '../../src/spec/placement.ts';
import { kubeling } from './kubeling.ts';

export const getStateDirectory = (name: string) => join(String(process.env.KUBELING_HOME), 'clusters', name);

export const getJson = async (...args: string[]) =>
  JSON.parse((await kubeling(['get', ...args, '-o', 'json'])).stdout as string);

export const getStatus = async (name: string) =>
  (await getJson('clusters')).find((each: { name: string }) => each.name === name)?.status;

export const getPids = async (name: string): Promise<Record<string, number>> =>
  Object.fromEntries(
    (await getJson('components', '--name', name)).map((each: { name: string; pid: number }) => [each.name, each.pid]),
  );

/** The processes whose command line names a file of this cluster. */
export function findProcesses(name: string): number[] {
  const readCommandLine = (pid: string) => readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  const namesIt = (pid: string) => {
    try {
      const commandLine = readCommandLine(pid);
      if (!commandLine.includes(`${getStateDirectory(name)}/`)) return false;
      // A child of the log monitor has its parent's command line between fork and exec, and exits at once.
      const parentPid = /^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
      return parentPid === '0' || commandLine !== readCommandLine(String(parentPid));
    } catch {
      return false;
    }
  };
  return readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry) && namesIt(entry))
    .map(Number);
}

export const findLeftovers = (name: string) => [
  ...findProcesses(name),
  ...(existsSync(getStateDirectory(name)) ? [getStateDirectory(name)] : []),
];

/** The addresses that a process listens on, as `127.0.0.1:80`, or in hex for IPv6. */
export function getListenAddresses(pid: number): string[] {
  const links = readdirSync(`/proc/${pid}/fd`).map((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return '';
    }
  });
  const rows = ['tcp', 'tcp6']
    .filter((table) => existsSync(`/proc/net/${table}`))
    .flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'));
  const own = rows
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && links.includes(`socket:[${row[9]}]`));
  return [...new Set(own.map((row) => row[1]))].map((address) => {
    const [host, port] = address.split(':');
    return `${host.length === 8 ? Buffer.from(host, 'hex').reverse().join('.') : host}:${Number.parseInt(port, 16)}`;
  });
}

/** The URL of a component of a binary cluster, and credentials for it. `as` names a certificate, or none. */
export function getComponentConnection(name: string, component: string, { as = 'admin' as string | false } = {}) {
  const read = (file: string) => readFileSync(join(getStateDirectory(name), file), 'utf8');
  const [[portName, address]] = Object.entries<Address>(JSON.parse(read('binary.json')).addresses[component]);
  const prefix = component === 'etcd' ? 'etcd-' : '';
  const identity = as && { cert: read(`pki/${prefix}${as}.crt`), key: read(`pki/${prefix}${as}.key`) };
  const server = `${portName === 'http' ? 'http' : 'https'}://${formatHostPort(address)}`;
  return { server, ca: read(`pki/${prefix}ca.crt`), ...identity };
}

/** A GET to a component of a binary cluster over verified TLS. */
export function getFromComponent(name: string, component: string, path: string, identity = {}) {
  const { server, ...credentials } = getComponentConnection(name, component, identity);
  const options = { ...credentials, path, agent: false };
  return new Promise<{ status: number; text: string }>((resolve, reject) => {
    (server.startsWith('http:') ? plainRequest : request)(server, options, async (response) => {
      resolve({ status: Number(response.statusCode), text: Buffer.concat(await response.toArray()).toString() });
    })
      .on('error', reject)
      .end();
  });
}
