import { type KeyObject, X509Certificate } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { TLSSocket, TlsOptions } from 'node:tls';
import { createStatusError } from './request-context.ts';

/** PEM text. */
export interface Credentials {
  cert: string;
  key: string;
  ca: string;
  frontProxyCa: string;
  gatewayCaCert: string;
  gatewayCaKey: string;
}

type Caller = 'aggregator' | 'apiserver' | 'admin' | 'prometheus' | 'other';

const CALLERS_BY_NAME: Record<string, Caller> = {
  'CN=kube-apiserver-kubelet-client': 'apiserver',
  'CN=kubeling:prometheus': 'prometheus',
};

/** Identifies callers by their client certificates. */
export class Authenticator {
  /** A caller without a valid certificate completes the handshake, and is authorized for nothing. */
  readonly tlsOptions: TlsOptions;
  readonly #frontProxyKey: KeyObject;
  readonly #callers = new WeakMap<object, Caller>();

  constructor({ cert, key, ca, frontProxyCa }: Credentials) {
    this.tlsOptions = { cert, key, ca: [ca, frontProxyCa], requestCert: true, rejectUnauthorized: false };
    this.#frontProxyKey = new X509Certificate(frontProxyCa).publicKey;
  }

  getCaller({ socket }: IncomingMessage): Caller {
    return this.#callers.getOrInsertComputed(socket, () => this.#identifyCaller(socket as TLSSocket));
  }

  requireCaller(request: IncomingMessage, ...allowed: Caller[]): void {
    if (!allowed.includes(this.getCaller(request)))
      throw createStatusError(403, 'Forbidden', 'this path needs another client certificate');
  }

  #identifyCaller(socket: TLSSocket): Caller {
    const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
    const subject = certificate?.subject?.split('\n') ?? [];
    if (certificate?.verify(this.#frontProxyKey))
      return subject.includes('CN=front-proxy-client') ? 'aggregator' : 'other';
    const named = subject.map((part) => CALLERS_BY_NAME[part]).find(Boolean);
    return named ?? (subject.includes('O=system:masters') ? 'admin' : 'other');
  }
}
