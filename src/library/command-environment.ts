import { getHomeDirectory } from '../support/directories.ts';

export interface TargetCluster {
  name: string;
  kubeconfigPath: string;
}

/** Returns the variables that direct a client to a cluster. An undefined value unsets a variable. */
export const getClusterVariables = (cluster: TargetCluster): NodeJS.ProcessEnv => ({
  KUBECONFIG: cluster.kubeconfigPath,
  KUBELING_CLUSTER: cluster.name,
  // Absolute, so that the name identifies the same cluster from any working directory.
  KUBELING_HOME: getHomeDirectory(),
  // In a CI pod these would direct a client to the cluster that runs the job.
  KUBERNETES_SERVICE_HOST: undefined,
  KUBERNETES_SERVICE_PORT: undefined,
});

/** Returns the complete environment of a user's command that targets a cluster. */
export const buildCommandEnvironment = (cluster: TargetCluster, overrides?: NodeJS.ProcessEnv): NodeJS.ProcessEnv => ({
  ...process.env,
  ...getClusterVariables(cluster),
  ...overrides,
});
