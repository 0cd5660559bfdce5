import type { RuntimeContext } from '../../spec/runtime.ts';

export const LABELS = {
  cluster: 'kubeling.cluster',
  id: 'kubeling.id',
  component: 'kubeling.component',
  /** Combines the ID and the component, because Podman ORs multiple label filters on volumes. */
  part: 'kubeling.part',
  /** A digest of a container's configuration, so that an unchanged container is reused. */
  config: 'kubeling.config',
};

export const getNetworkName = ({ name, id }: RuntimeContext): string => `kubeling-${name}-${id}`;

/** The name of a component's container, and of its volume. */
export const getResourceName = (context: RuntimeContext, component: string): string =>
  `${getNetworkName(context)}-${component}`;

export const getResourceLabels = ({ name, id }: RuntimeContext, component?: string): Record<string, string> => ({
  [LABELS.cluster]: name,
  [LABELS.id]: id,
  ...(component && { [LABELS.component]: component, [LABELS.part]: `${id}/${component}` }),
});

/** Selects all that a cluster owns on an engine, or all of one component. */
export const getOwnerFilter = ({ id }: RuntimeContext, component?: string) => ({
  label: [component ? `${LABELS.part}=${id}/${component}` : `${LABELS.id}=${id}`],
});
