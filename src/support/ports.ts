import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { logIgnoredError } from './debug.ts';
import { getErrorCode, KubelingError } from './errors.ts';

export const LOOPBACK = '127.0.0.1';

/** Long enough for the program that was assigned a port to start and listen. */
const RESERVATION_MS = 120_000;
/** Not LOOPBACK, so that a reserved port can still be locked for webhooks. */
const RESERVATION_HOST = '127.0.0.2';

/** Listens briefly, and returns the error code of that, or undefined if it succeeded. */
async function tryListen(port: number, host: string): Promise<string | undefined> {
  const server = createServer().listen(port, host);
  try {
    await once(server, 'listening');
  } catch (error) {
    return getErrorCode(error);
  }
  await once(server.close(), 'close');
  return undefined;
}

export const isPortInUse = async (port: number, host = LOOPBACK): Promise<boolean> =>
  (await tryListen(port, host)) === 'EADDRINUSE';

/**
 * Locks a TCP port by binding the UDP port of the same number. All processes share that lock, and the kernel releases it
 * on exit. Returns undefined if it is held.
 */
export async function tryLockPort(port: number, host = LOOPBACK): Promise<Disposable | undefined> {
  const socket = createSocket('udp4').unref();
  try {
    await once(socket.bind({ port, address: host, exclusive: true }), 'listening');
    return { [Symbol.dispose]: () => socket.close() };
  } catch (error) {
    socket.close();
    if (getErrorCode(error) === 'EADDRINUSE') return undefined;
    throw error;
  }
}

async function tryReservePort(port: number): Promise<boolean> {
  // macOS has no loopback address besides LOOPBACK.
  if (process.platform === 'darwin') return true;
  const lock = await tryLockPort(port, RESERVATION_HOST).catch(logIgnoredError(`Reserving the port ${port}`));
  if (lock) setTimeout(() => lock[Symbol.dispose](), RESERVATION_MS).unref();
  return lock !== undefined;
}

/**
 * Returns a free loopback port below the kernel's ephemeral range, so that no outgoing connection is assigned it before
 * its component listens, or while the component is stopped. Until `RESERVATION_MS` have passed or this process exits, no
 * other call returns it, in any process.
 */
export async function findFreePort(taken: Iterable<number> = []): Promise<number> {
  const avoid = new Set(taken);
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = randomInt(12_000, 30_000);
    if (!avoid.has(port) && (await tryReservePort(port)) && !(await tryListen(port, LOOPBACK))) return port;
  }
  throw new KubelingError(`Cannot listen on ${LOOPBACK}. Check that the loopback interface is up.`);
}
