import { once } from 'node:events';
import { startDaemon } from '../../process/helper-process.ts';
import type { ComponentExit } from '../../spec/runtime.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';

/** The only variables that a component inherits. Proxy settings and variables such as ETCD_DATA_DIR are excluded. */
const INHERITED = ['PATH', 'HOME', 'TMPDIR', 'TZ', 'LANG', 'LD_LIBRARY_PATH', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

export interface LaunchOptions {
  file: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  /** The file that its output is appended to. */
  log: string;
}

/** Starts a process that outlives this one. */
export function launchProcess({ file, args, env, cwd, log }: LaunchOptions): {
  pid?: number;
  exit: Promise<ComponentExit>;
} {
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
  const toExit = (error: unknown) => ({ reason: `could not be run (${getErrorMessage(error)})` });
  try {
    const child = startDaemon({ executable: file, args, cwd, env: { ...inherited, ...env }, logFile: log });
    const exit = once(child, 'exit').then(([code, signal]) => (signal ? { signal } : { exitCode: code }), toExit);
    return { pid: child.pid, exit };
  } catch (error) {
    // Node.js emits some spawn errors, and throws the others.
    if (error instanceof KubelingError) throw error;
    return { exit: Promise.resolve(toExit(error)) };
  }
}
