import { join } from 'node:path';
import * as z from 'zod/mini';
import type { Address } from '../../spec/placement.ts';
import { readStoredFile, type StoredFormat, writeStoredFile } from '../../support/stored-file.ts';
import { addressSchema } from '../ports.ts';

/** The host cluster selected at create. Later commands use it, regardless of the current context. */
export interface HostSelection {
  kubeconfig: string;
  context: string;
  namespace: string;
  server: string;
}

export interface PlacedPort {
  /** Its number in the pod, and on the Service. */
  number: number;
  /** The address on this machine of a port-forward that outlives the command. */
  forwarded?: Address;
  /** Its node port or load balancer. */
  published?: Address;
}

export interface PlacedComponent {
  serviceIp?: string;
  ports: Record<string, PlacedPort>;
}

export interface HostState {
  id: string;
  host: HostSelection;
  components: Record<string, PlacedComponent>;
}

/** The addresses on this machine that are forwarded to a component, by port name. */
export const getForwardedAddresses = (placed: PlacedComponent | undefined): Record<string, Address> =>
  Object.fromEntries(
    Object.entries(placed?.ports ?? {}).flatMap(([name, { forwarded }]) => (forwarded ? [[name, forwarded]] : [])),
  );

const getStatePath = (directory: string): string => join(directory, 'kubernetes.json');

const portSchema = z.object({
  number: z.int(),
  forwarded: z.optional(addressSchema),
  published: z.optional(addressSchema),
});

const FORMAT: StoredFormat<HostState> = {
  schema: z.object({
    id: z.string(),
    host: z.object({ kubeconfig: z.string(), context: z.string(), namespace: z.string(), server: z.string() }),
    components: z.record(
      z.string(),
      z.object({ serviceIp: z.optional(z.string()), ports: z.record(z.string(), portSchema) }),
    ),
  }),
  migrations: [],
};

/** Returns undefined if nothing was ever created on a host. */
export const readState = (directory: string): HostState | undefined => readStoredFile(getStatePath(directory), FORMAT);

export const writeState = (directory: string, state: HostState): void =>
  writeStoredFile(getStatePath(directory), FORMAT, state, { durable: true });
