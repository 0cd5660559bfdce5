import type { Settings } from '../config/schema/cluster.ts';
import type { AnyComponent } from '../config/schema/control-plane.ts';
import type { ComponentSpec } from '../spec/component.ts';
import type { Placement } from '../spec/placement.ts';

export interface BuildContext {
  name: string;
  settings: Settings;
  /** The user's settings for this component. */
  overrides: AnyComponent;
  placement: Placement;
  /** Its data need not survive a power failure. */
  ephemeral: boolean;
  /** The requested releases. The resolved versions, in the next three fields, may differ. */
  releases: Releases;
  /** The resolved version of this component's program. */
  version: string;
  /** The resolved version of the apiserver. */
  kubeVersion: string;
  etcdVersion: string;
  /** The specs that were built before this one. */
  earlierSpecs: ComponentSpec[];
}

export interface Releases {
  kubernetes: string;
  etcd: string;
}

export type SpecBuilder = (context: BuildContext) => ComponentSpec;
