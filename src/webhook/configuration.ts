import { getApiGroup, type Resource } from '../kube/resources.ts';

export const WEBHOOK_KINDS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'] as const;

export type WebhookKind = (typeof WEBHOOK_KINDS)[number];

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface ClientConfig {
  url?: string;
  service?: { namespace: string; name: string; path?: string };
  caBundle?: string;
}

export interface WebhookRule {
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  operations: (Operation | '*')[];
  scope?: 'Cluster' | 'Namespaced' | '*';
}

export interface WebhookEntry {
  name: string;
  clientConfig: ClientConfig;
  rules?: WebhookRule[];
  failurePolicy?: 'Fail' | 'Ignore';
  timeoutSeconds?: number;
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface WebhookConfiguration {
  apiVersion: string;
  kind: WebhookKind;
  metadata: {
    name: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    resourceVersion?: string;
  };
  webhooks?: WebhookEntry[];
}

const API_VERSION = 'admissionregistration.k8s.io/v1';

export const getConfigurationPath = (kind: WebhookKind, name = '', apiVersion = API_VERSION): string =>
  `/apis/${apiVersion}/${kind.toLowerCase()}s${name && `/${name}`}`;

/** Fills in the defaults of a webhook that kubeling's own server handles. */
export const addWebhookDefaults = (entry: WebhookEntry) => ({
  sideEffects: 'None',
  admissionReviewVersions: ['v1'],
  ...entry,
});

export const createWebhookConfiguration = (
  kind: WebhookKind,
  metadata: WebhookConfiguration['metadata'],
  webhooks: WebhookEntry[],
): WebhookConfiguration => ({ apiVersion: API_VERSION, kind, metadata, webhooks: webhooks.map(addWebhookDefaults) });

export const encodeCaBundle = (pem: string): string => Buffer.from(pem).toString('base64');

export const createWebhookRule = (
  { apiVersion, plural }: Pick<Resource, 'apiVersion' | 'plural'>,
  operations: WebhookRule['operations'],
): WebhookRule => ({
  apiGroups: [getApiGroup(apiVersion)],
  apiVersions: apiVersion.split('/').slice(-1),
  resources: [plural],
  operations,
});
