import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A cluster's keys and certificates, in one directory. `Issuer` generates them. */
export class Pki {
  readonly #directory: string;
  /** Whether its root keys must survive a power failure. */
  readonly durable: boolean;

  constructor(directory: string, { durable }: { durable: boolean }) {
    this.#directory = directory;
    this.durable = durable;
  }

  getPath(credential: string): string {
    return join(this.#directory, credential);
  }

  read(credential: string): string {
    return readFileSync(this.getPath(credential), 'utf8');
  }
}
