/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />

export type { ServeOptions } from './admission/options.ts';
export { serveAdmission } from './admission/serve.ts';
export type { AdmissionServer } from './admission/server.ts';
export type { LogOptions } from './cluster/logs.ts';
export type { ClusterSummary, ComponentStatus, Status } from './cluster/status.ts';
export type { ClusterConfig } from './config/schema/cluster.ts';
export type { PodRule, SimulateRule } from './config/schema/simulation.ts';
export { ApiError } from './kube/api.ts';
export { UnknownKindError } from './kube/discovery.ts';
export type { KubeObject } from './kube/objects.ts';
export type { Cluster, ImageSource, LoadedImage } from './library/cluster.ts';
export { createCluster, leaseCluster, openCluster } from './library/clusters.ts';
export type { ImportOptions } from './library/import/import-objects.ts';
export type { ImportNote, ImportReport } from './library/import/report.ts';
export type { ScrapeOptions } from './library/metrics/scrape.ts';
export { listClusters } from './library/named-clusters.ts';
export type { JsonPatchOperation, MergePatch, ObjectOfKind, Serialized } from './library/object-types.ts';
export type {
  ApplyOptions,
  ListOptions,
  ManifestInput,
  ObjectOptions,
  ObjectRef,
  PatchOptions,
  RemoveOptions,
} from './library/objects.ts';
export type { Identity } from './library/operators/identity.ts';
export type { Operator } from './library/operators/operator.ts';
export type { OutputWaitOptions } from './library/operators/operator-process.ts';
export type { SpawnOptions } from './library/operators/spawn.ts';
export type { PlacementOptions } from './library/placement/get-placement.ts';
export type { NodePlacement, PendingPod, Placement, WorkloadPlacement } from './library/placement/types.ts';
export type { FailOptions, NodeSelection } from './library/simulation/node-failure.ts';
export type { ScaleOptions } from './library/simulation/nodes.ts';
export type { Simulation } from './library/simulation/simulate.ts';
export type { ConditionOptions, IdleOptions, WaitOptions } from './library/waits/waits.ts';
export type { ConnectedWebhooks, ConnectOptions } from './library/webhooks/operator-webhooks.ts';
export type { Webhook, WebhookOptions } from './library/webhooks/webhook.ts';
export type { Scenario, WhatIfOptions, WhatIfReport } from './library/what-if/types.ts';
export type { Histogram } from './metrics/histogram.ts';
export type { Metrics } from './metrics/metrics.ts';
export type { Labels, MetricFamily, MetricType, Sample } from './metrics/sample.ts';
export type { LabelMatcher, LabelSelector } from './metrics/selector.ts';
export type { LeaseOptions } from './pool/lease.ts';
export { CommandError } from './process/command.ts';
export type { CreateOptions } from './provision/create.ts';
export type { ApplyResult } from './provision/reconfigure.ts';
export type { Checkpoint, RestoreOptions } from './reset/restore.ts';
export * from './support/error-classes.ts';
export { KubelingError, UsageError } from './support/errors.ts';
export type { AdmissionRequest } from './webhook/review.ts';
