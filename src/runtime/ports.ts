import * as z from 'zod/mini';
import type { ComponentSpec, Port } from '../spec/component.ts';
import type { Address } from '../spec/placement.ts';
import { KubelingError } from '../support/errors.ts';
import { findFreePort, LOOPBACK } from '../support/ports.ts';

/** The local bound addresses, by component and port name. */
export type AddressTable = Record<string, Record<string, Address>>;

export const addressSchema = z.object({ host: z.string(), port: z.int() });
export const addressTableSchema = z.record(z.string(), z.record(z.string(), addressSchema));

/**
 * Assigns each port the requested number, or else its previous one, or else a free one. The components in
 * `reassignPorts` get new ones. A dry run uses the default ports.
 */
export async function assignAddresses(
  specs: ComponentSpec[],
  previous: AddressTable,
  { reassignPorts = [], dryRun }: { reassignPorts?: string[]; dryRun?: boolean },
): Promise<AddressTable> {
  const requested = specs.flatMap(({ ports }) => Object.values(ports).flatMap((port) => port.requested ?? []));
  const usedPorts = new Set([
    ...requested,
    ...Object.values(previous).flatMap((each) => Object.values(each).map(({ port }) => port)),
  ]);
  const choosePort = async (port: Port, previousPort: number | undefined) => {
    if (port.requested) return port.requested;
    if (previousPort && !requested.includes(previousPort)) return previousPort;
    return dryRun ? port.defaultPort : findFreePort(usedPorts);
  };
  const table = { ...previous };
  for (const { name, ports } of specs) {
    const assigned: Record<string, Address> = {};
    for (const [portName, portSpec] of Object.entries(ports)) {
      const port = await choosePort(
        portSpec,
        reassignPorts.includes(name) ? undefined : previous[name]?.[portName]?.port,
      );
      assigned[portName] = { host: portSpec.bindAddress ?? LOOPBACK, port };
      usedPorts.add(port);
    }
    table[name] = assigned;
  }
  return table;
}

export function getBoundAddress(table: AddressTable, component: string, port: string): Address {
  const address = table[component]?.[port];
  if (!address) throw new KubelingError(`${component} has no port named ${port}.`);
  return address;
}

/** Converts a bind address to the address to connect to. */
export const toDialAddress = ({ host, port }: Address): Address => ({
  host: host === '0.0.0.0' || host === '::' ? LOOPBACK : host,
  port,
});
