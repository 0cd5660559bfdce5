// Operations on settings, which need no cluster.
import type { Settings } from '../config/schema/cluster.ts';
import type { NamedArtifact } from '../provision/artifacts.ts';
import type { Finding } from '../provision/doctor.ts';
import type { OperationOptions } from '../spec/runtime.ts';

export const describeCreate = async (settings: Settings, signal: AbortSignal): Promise<string> =>
  (await import('../provision/dry-run.ts')).describeCreate(settings, signal);

export const runDoctorChecks = async (settings: Settings, signal: AbortSignal): Promise<Finding[]> =>
  (await import('../provision/doctor.ts')).runDoctorChecks(settings, signal);

export const fetchArtifacts = async (settings: Settings, options: OperationOptions): Promise<NamedArtifact[]> =>
  (await import('../provision/artifacts.ts')).fetchArtifacts(settings, options);

/** Downloads etcd, the apiserver and kubectl, and returns a directory that has them under the names that envtest expects. */
export const fetchKubebuilderAssets = async (settings: Settings, options: OperationOptions): Promise<string> =>
  (await import('../provision/artifacts.ts')).fetchKubebuilderAssets(settings, options);

export const listPlannedArtifacts = async (settings: Settings, signal: AbortSignal): Promise<NamedArtifact[]> =>
  (await import('../provision/artifacts.ts')).listArtifacts(settings, { signal, dryRun: true });
