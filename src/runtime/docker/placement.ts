import type { ComponentSpec } from '../../spec/component.ts';
import type { PlacementResolver } from '../../spec/placement.ts';
import { KubelingError } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import { type AddressTable, toDialAddress } from '../ports.ts';

export const FILES_PATH = '/etc/kubernetes';
export const DATA_PATH = '/var/lib/kubeling';

/** Each component has its own network namespace, so it uses its default ports and is addressed by name. */
export function createContainerPlacement(specs: ComponentSpec[], published: AddressTable): PlacementResolver {
  const getAddress = (component: string, name: string, host: string) => {
    const port = specs.find((spec) => spec.name === component)?.ports[name];
    if (!port) throw new KubelingError(`${component} has no port named ${name}.`);
    return { host: port.audience === 'self' ? LOOPBACK : host, port: port.defaultPort };
  };
  return (component) => ({
    getFilePath: (name) => `${FILES_PATH}/${name}`,
    getDataDirectory: () => DATA_PATH,
    listen: (port) => getAddress(component, port, '0.0.0.0'),
    getPeerAddress: (other, port) => getAddress(other, port, other),
    getHostnames: () => [
      component,
      'localhost',
      LOOPBACK,
      ...Object.values(published[component] ?? {}).map((each) => toDialAddress(each).host),
    ],
  });
}
