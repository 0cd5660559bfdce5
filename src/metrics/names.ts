/** The source metrics of the summary. Where versions differ, the first name that a component has is used. */
export const METRIC_NAMES = {
  startTime: ['process_start_time_seconds'],
  cpu: ['process_cpu_seconds_total'],
  memory: ['process_resident_memory_bytes'],
  requests: ['apiserver_request_total'],
  requestDuration: ['apiserver_request_duration_seconds'],
  scheduleAttempts: ['scheduler_schedule_attempts_total'],
  attemptDuration: [
    'scheduler_scheduling_attempt_duration_seconds', // from 1.23
    'scheduler_e2e_scheduling_duration_seconds',
  ],
  podSchedulingDuration: [
    'scheduler_pod_scheduling_sli_duration_seconds', // from 1.29
    'scheduler_pod_scheduling_duration_seconds',
  ],
  pendingPods: ['scheduler_pending_pods'],
  pods: ['kubeling_simulator_pods'],
  queueDepth: ['workqueue_depth'],
  queueAdds: ['workqueue_adds_total'],
  etcdSize: ['etcd_mvcc_db_total_size_in_bytes'],
  etcdKeys: ['etcd_debugging_mvcc_keys_total'],
  etcdRequestDuration: ['etcd_request_duration_seconds'],
  etcdFsyncDuration: ['etcd_disk_wal_fsync_duration_seconds'],
} as const;

const inSummary = new Set<string>(Object.values(METRIC_NAMES).flat());

export const isInSummary = (family: string): boolean => inSummary.has(family);

/** These reveal a restart, so every scrape reads them. */
export const isProcessIdentityMetric = (family: string): boolean =>
  family === METRIC_NAMES.startTime[0] || family === METRIC_NAMES.cpu[0];
