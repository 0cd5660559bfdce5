import type { Address } from './placement.ts';

/** Everything that a runtime needs to run one component. Plain data: it is stored, compared and printed. */
export interface ComponentSpec {
  name: string;
  /** Components that must be ready before this one starts. */
  needs: string[];
  program: Program;
  args: string[];
  env: Record<string, string>;
  /** Default: a directory of the runtime's choice. */
  workingDirectory?: string;
  /**
   * Read-only files by relative name, such as `pki/ca.crt`. `Placement.getFilePath` returns their paths in the
   * component.
   */
  files: Record<string, FileSource>;
  /** Certificates that the cluster issues for it, by name. Each produces the credentials `NAME.crt` and `NAME.key`. */
  certificates: Record<string, CertificateRequest>;
  ports: Record<string, Port>;
  /** It stores data in `Placement.getDataDirectory()`, which persists across stop and start. */
  storesData?: boolean;
  /** Returns 200 once the component is ready. Without a probe, a running component is ready. */
  probe?: Endpoint;
  /** Returns 200 once it serves administrators, which may be well before `probe` does. */
  earlyProbe?: Endpoint;
  /**
   * The stage that its dependencies must reach before it starts. `serving`: their early probes pass. `running`: in a
   * new cluster, where they have no data to load, it starts concurrently. `waking`: it could work once the apiserver
   * serves, but polls the apiserver's /healthz first. Default: `ready`.
   */
  startsWhen?: 'running' | 'serving' | 'waking' | 'ready';
  /** The address at which kubeling can intercept the component's first connection to the apiserver. */
  healthzShimAddress?: Address;
  metrics?: Endpoint;
  /**
   * Called with POST and `?revision=N` after etcd was rewritten. Returns 200 once the component has observed that
   * revision, has discarded its stale state, and has registered its address again.
   */
  resync?: Endpoint;
  /** Objects that the cluster applies before it starts the component, and deletes when it is removed. */
  objects?: ApiObject[];
  /** API paths of objects that would harm the cluster without this component. Deleted when it stops or is removed. */
  cleanupPaths?: string[];
  mounts?: Mount[];
  /** For runtimes that schedule components onto many machines. */
  workload?: Workload;
  /** Set for a real node, which is privileged: its group, and the labels and taints of its Node. */
  node?: { group: string; labels: Record<string, string>; taints: { key: string; value?: string; effect: string }[] };
}

export interface Program {
  /** The executable's name, such as `kube-apiserver`, `etcd`, `prometheus` or `node`. */
  name: string;
  /** The release to fetch, without a leading v. Absent for the user's own programs and for `node`. */
  version?: string;
  /** A user-supplied binary. */
  binary?: string;
  /** A full image reference. Absent for a custom component that has only a binary. */
  image?: string;
  /** What to run in the image, found on its PATH. Absent: the image's entry point. */
  command?: string;
}

export type FileSource =
  | { text: string }
  /** A file of the cluster's PKI: `ca.crt`, `etcd-ca.crt`, `front-proxy-ca.crt`, `sa.key`, `sa.pub`, `NAME.crt`… */
  | {
      credential: string;
      /** Additional certificates to append, if they exist. They are an optimization, so a change causes no restart. */
      extraTrustedCertificates?: string[];
      /** A local file to append. */
      appendedPath?: string;
    }
  /** A local file, read at each start. Its content is never stored or printed. */
  | { hostPath: string }
  /** A program that the build puts in dist/, such as `simulator.mjs`. */
  | { bundle: string };

/**
 * etcd and the aggregation layer have separate CAs, so that they accept no certificate that the cluster CA signs. The
 * simulator signs with the gateway's, for the kubelets and Services that it answers for.
 */
export type CaName = 'ca' | 'etcd-ca' | 'front-proxy-ca' | 'gateway-ca';

export interface CertificateRequest {
  caName: CaName;
  commonName: string;
  groups?: string[];
  /** DNS names and IP addresses. With any, it is also a server certificate. It is always a client certificate. */
  hosts?: string[];
}

export interface Port {
  /** The port number to use when the component has its own network namespace. */
  defaultPort: number;
  /** The local port that the user requested. It is never reassigned. */
  requested?: number;
  /** The bind address that the user requested, instead of loopback. */
  bindAddress?: string;
  /**
   * Who connects. `self`: only the component. `cluster` (the default): its peers, and kubeling through `getAddress`.
   * `user`: also the user's tools, so the address that `getAddress` returns must outlive this process.
   */
  audience?: 'self' | 'cluster' | 'user';
}

export interface Endpoint {
  /** A key of `ComponentSpec.ports`. */
  port: string;
  path: string;
  /**
   * The CA of its server certificate and of the client certificates that it requests. The server certificate always has
   * the component's name among its hosts. Absent: plain HTTP.
   */
  caName?: CaName;
}

export interface Mount {
  hostPath: string;
  mountPath: string;
  readOnly: boolean;
}

export interface Workload {
  replicas?: number;
  resources?: { requests?: Record<string, string>; limits?: Record<string, string> };
  nodeSelector?: Record<string, string>;
  tolerations?: Record<string, unknown>[];
}

export interface ApiObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}
