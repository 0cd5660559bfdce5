import { formatHostPort } from '../spec/placement.ts';
import { indentLines, sanitizeMessage, UsageError } from '../support/errors.ts';
import { formatSuggestion } from '../support/suggest.ts';
import type { ClientConfig, LabelSelector } from '../webhook/configuration.ts';
import { BIN_PACKING_ROUTE, DEFAULTS, VOLCANO_ROUTES } from './flags.ts';

/** The flags of `kubeling admission serve` in camel case, with the same defaults. */
export interface ServeOptions {
  kubeconfig?: string;
  master?: string;
  kubeApiQps?: number;
  kubeApiBurst?: number;
  tlsCertFile: string;
  tlsPrivateKeyFile: string;
  caCertFile?: string;
  clientCaFile?: string;
  listenAddress?: string;
  port?: number;
  webhookUrl?: string;
  webhookNamespace?: string;
  webhookServiceName?: string;
  configurationName?: string;
  keepWebhooks?: boolean;
  enabledAdmission?: string[];
  schedulerName?: string[];
  admissionConf?: string;
  ignoredNamespaces?: string[];
  standalone?: boolean;
  binPackingNamespaces?: LabelSelector;
  enableHealthz?: boolean;
  healthzAddress?: string;
  /** Converts the content of each certificate and key file to PEM. */
  decrypt?: (data: Buffer, file: string) => Buffer | string | Promise<Buffer | string>;
  /** Aborts the start-up. */
  signal?: AbortSignal;
  /** Receives each line of the server's log. Default: standard error. */
  log?: (line: string) => void;
}

export type ServeSettings = ReturnType<typeof resolveServeOptions>;

const ROUTES: string[] = [...VOLCANO_ROUTES, BIN_PACKING_ROUTE];
const ALL_INTERFACES = ['0.0.0.0', '::', ''];

const isPort = (port: number) => Number.isInteger(port) && port >= 1 && port <= 65535;

/** Fills in the defaults, and reports every error at once. */
export function resolveServeOptions(options: ServeOptions) {
  const definedOptions = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const all = {
    ...DEFAULTS,
    log: (line: string) => console.error(sanitizeMessage(line)),
    ...(definedOptions as unknown as ServeOptions),
  };
  const { listenAddress, port, webhookUrl, webhookNamespace: namespace, webhookServiceName: service } = all;
  const [, healthzHost, healthzPort] = /^(?:\[?(.*?)\]?:)?(\d+)$/.exec(all.healthzAddress) ?? [];

  const issues = [
    !all.tlsCertFile && '--tls-cert-file is missing. The apiserver calls webhooks over TLS only.',
    !all.tlsPrivateKeyFile && '--tls-private-key-file is missing.',
    !isPort(port) && `--port must be a whole number from 1 to 65535, not ${port}.`,
    !(all.kubeApiQps > 0) && '--kube-api-qps must be a number above 0.',
    !(all.kubeApiBurst >= 1) && '--kube-api-burst must be a number of at least 1.',
    !all.schedulerName.length && '--scheduler-name must name a scheduler.',
    !isPort(Number(healthzPort)) && `--healthz-address must be such as 127.0.0.1:11251, not ${all.healthzAddress}.`,
    all.master && !URL.canParse(all.master) && `--master must be such as https://127.0.0.1:6443, not ${all.master}.`,
    !namespace !== !service && '--webhook-namespace and --webhook-service-name go together. Give both.',
    webhookUrl && service && 'Give --webhook-url or --webhook-service-name, not both.',
    webhookUrl &&
      !(/^https:\/\/[^?#@]+$/.test(webhookUrl) && URL.canParse(webhookUrl)) &&
      `--webhook-url must be an https URL with no query or user, not ${webhookUrl}.`,
    !webhookUrl &&
      !service &&
      ALL_INTERFACES.includes(listenAddress) &&
      'Say where the apiserver reaches this server, with --webhook-url or --webhook-service-name.',
    ...all.enabledAdmission
      .filter((route) => !ROUTES.includes(route))
      .map((route) => `--enabled-admission has no route ${route}. ${formatSuggestion(route, ROUTES)}`),
  ].filter(Boolean);
  if (issues.length) throw new UsageError(`The admission server cannot start:\n${indentLines(issues.join('\n'))}`);

  const url = `https://${formatHostPort({ host: listenAddress, port })}`;
  return {
    ...all,
    url,
    keepWebhooks: all.keepWebhooks ?? Boolean(service),
    healthz: { host: healthzHost || listenAddress, port: Number(healthzPort) },
    getClientConfig: (path: string): ClientConfig =>
      namespace && service
        ? { service: { namespace, name: service, path } }
        : { url: (webhookUrl ?? url).replace(/\/+$/, '') + path },
  };
}
