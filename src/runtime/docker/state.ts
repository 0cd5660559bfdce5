import { join } from 'node:path';
import * as z from 'zod/mini';
import { readStoredFile, renameKeys, type StoredFormat, writeStoredFile } from '../../support/stored-file.ts';
import { type AddressTable, addressTableSchema } from '../ports.ts';
import type { EngineCapabilities } from './capabilities.ts';
import type { EngineEndpoint } from './endpoint.ts';

/** Written once an engine has responded, and before anything is created on it. */
export interface DockerState {
  endpoint: EngineEndpoint;
  capabilities: EngineCapabilities;
  published: AddressTable;
}

const FORMAT: StoredFormat<DockerState> = {
  schema: z.object({
    endpoint: z.object({ url: z.string(), origin: z.string(), tlsDirectory: z.optional(z.string()) }),
    capabilities: z.object({
      user: z.string(),
      remapsUsers: z.boolean(),
      routeToHost: z.enum(['gateway', 'name', 'none']),
    }),
    published: addressTableSchema,
  }),
  migrations: [
    (state) => ({
      ...renameKeys(state, { traits: 'capabilities' }),
      endpoint: renameKeys(state.endpoint, { tlsFolder: 'tlsDirectory' }),
    }),
  ],
};

export const getDockerStatePath = (clusterDirectory: string): string => join(clusterDirectory, 'docker.json');

export const readDockerState = (clusterDirectory: string): DockerState | undefined =>
  readStoredFile(getDockerStatePath(clusterDirectory), FORMAT);

export const writeDockerState = (clusterDirectory: string, state: DockerState, options: { durable: boolean }): void =>
  writeStoredFile(getDockerStatePath(clusterDirectory), FORMAT, state, options);
