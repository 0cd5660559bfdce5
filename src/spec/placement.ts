export interface Address {
  host: string;
  port: number;
}

/** The paths and addresses that a runtime provides to a component's spec builder. */
export interface Placement {
  /** Returns the path of a file in the component. In a container, `pki/ca.crt` is `/etc/kubernetes/pki/ca.crt`. */
  getFilePath(name: string): string;
  /** A directory where it may store data. */
  getDataDirectory(): string;
  /** Returns the bind address of one of its ports. */
  listen(port: string): Address;
  /** Returns the address of another component's port. For its own name, returns the address that the others use. */
  getPeerAddress(component: string, port: string): Address;
  /** An alternative route to a peer's port, if the runtime has one. */
  getHealthzShimRoute?(component: string, port: string): HealthzShimRoute | undefined;
  /**
   * Returns the path of a Unix socket in the data directory of `owner`, which only the cluster's user can enter. The path
   * is relative to this component's working directory, because an absolute one could exceed the limit of 107 bytes.
   */
  getSocketPath?(owner: string, name: string): string | undefined;
  /** The machine that it shares with the other components, if known. */
  machine?: { cores: number };
  /** Returns all of its DNS names and IP addresses, for its certificate. */
  getHostnames(): string[];
}

/** A connection to `dial` reaches the listener at `listen` on kubeling's machine, or without one the peer. */
export interface HealthzShimRoute {
  dial: Address;
  listen: Address;
}

/** Returns the placement of a component by name. */
export type PlacementResolver = (component: string) => Placement;

export const formatHostPort = ({ host, port }: Address): string => `${host.includes(':') ? `[${host}]` : host}:${port}`;
