import type { BuildContext } from './builder.ts';
import type { Flags } from './flags.ts';

/** Undefined leaves a setting at Kubernetes' own default. */
interface Preset {
  qps?: number;
  burst?: number;
  schedulerLogLevel?: number;
  leaderElection: boolean;
  serviceAccountCredentials: boolean;
  /** Enables API Priority and Fairness and the in-flight request limits. */
  limitsRequests: boolean;
  /** The scheduler has only the permissions of its bootstrap role. */
  leastPrivilege: boolean;
  controllerFlags?: Flags;
  /** The scheduler records where each goroutine blocks. */
  contentionProfiling?: boolean;
  /** Tunes Go's garbage collector and thread count for speed. */
  tunesGo: boolean;
  /** The apiserver connects to etcd through a Unix socket where it can, and not through TLS. */
  usesEtcdSocket: boolean;
}

/**
 * By how many percent each program's heap may grow between two collections. More than Go's 100 pays only where the heap
 * is small and turns over quickly. For the apiserver, 300 would save 3% of a busy cluster's CPU and add half to its memory.
 */
const GOGC = { etcd: '200', apiserver: undefined, controllers: undefined, scheduler: '150' };
/** With at most this many cores the apiserver saturates one, and a second thread in another component only spins. */
const SINGLE_THREAD_MAX_CORES = 2;

const FAST_PRESET: Preset = {
  qps: 5000,
  burst: 10_000,
  leaderElection: false,
  serviceAccountCredentials: false,
  limitsRequests: false,
  leastPrivilege: false,
  contentionProfiling: false,
  tunesGo: true,
  usesEtcdSocket: true,
  controllerFlags: {
    // Simulated nodes fail only on request, so their leases can be renewed infrequently.
    'node-monitor-grace-period': '2h',
    'node-eviction-rate': 1000,
    'horizontal-pod-autoscaler-sync-period': '1s',
  },
};

const PRESETS: Record<BuildContext['settings']['preset'], Preset> = {
  fast: FAST_PRESET,
  // config/envtest-preset.ts selects its components and admission plugins.
  envtest: FAST_PRESET,
  production: {
    schedulerLogLevel: 2,
    leaderElection: true,
    serviceAccountCredentials: true,
    limitsRequests: true,
    leastPrivilege: true,
    tunesGo: false,
    usesEtcdSocket: false,
  },
};

export const getPreset = ({ settings }: BuildContext): Preset => PRESETS[settings.preset];

export function getGoEnvironment(context: BuildContext, program: keyof typeof GOGC): Record<string, string> {
  // A higher GOGC could exceed a memory limit that was chosen for Go's defaults.
  if (!getPreset(context).tunesGo || context.overrides.resources?.limits?.memory) return {};
  const { machine } = context.placement;
  const isSingleThreaded = program !== 'apiserver' && machine && machine.cores <= SINGLE_THREAD_MAX_CORES;
  return { ...(GOGC[program] && { GOGC: GOGC[program] }), ...(isSingleThreaded && { GOMAXPROCS: '1' }) };
}
