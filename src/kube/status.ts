// Reads the status of pods and nodes.

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
  observedGeneration?: number;
}

export const isFinished = ({ phase }: { phase?: string }): boolean => phase === 'Succeeded' || phase === 'Failed';

export const findCondition = (status: { conditions?: Condition[] }, type: string): Condition | undefined =>
  status.conditions?.find((condition) => condition.type === type);

/** Whether a pod or a node has the condition Ready. */
export const isReady = (status: { conditions?: Condition[] } | null | undefined): boolean =>
  findCondition(status ?? {}, 'Ready')?.status === 'True';

export const listContainerStatuses = <ContainerStatus>(status: {
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
  ephemeralContainerStatuses?: ContainerStatus[];
}): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
  ...(status.ephemeralContainerStatuses ?? []),
];
