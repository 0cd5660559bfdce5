import type { Options } from 'yargs';

export const VOLCANO_ROUTES = [
  '/jobs/mutate',
  '/jobs/validate',
  '/podgroups/mutate',
  '/pods/validate',
  '/pods/mutate',
  '/queues/mutate',
  '/queues/validate',
] as const;

export const BIN_PACKING_ROUTE = '/pods/bin-packing';

export const DEFAULTS = {
  kubeApiQps: 50,
  kubeApiBurst: 100,
  listenAddress: '127.0.0.1',
  port: 8443,
  enabledAdmission: [...VOLCANO_ROUTES] as string[],
  schedulerName: ['volcano'],
  ignoredNamespaces: ['volcano-system', 'kube-system'],
  healthzAddress: ':11251',
  configurationName: 'kubeling-admission-serve',
};

const takeLast = <T>(flagValue: T | T[]): T => [flagValue].flat().at(-1) as T;

const defineStringOption = (describe: string, fallback?: string) =>
  ({
    type: 'string',
    requiresArg: true,
    describe,
    ...(fallback && { default: fallback }),
    coerce: takeLast<string>,
  }) as const;

const defineNumberOption = (describe: string, fallback: number) =>
  ({ type: 'number', requiresArg: true, describe, default: fallback, coerce: takeLast<number> }) as const;

/** Repeated, or separated by commas. */
const defineListOption = (describe: string, fallback: string[]) =>
  ({
    type: 'string',
    describe,
    default: fallback.join(','),
    coerce: (flagValue: string | string[]) => String(flagValue).match(/[^,\s]+/g) ?? [],
  }) as const;

/** The flags of `kubeling admission serve` and of the component's program. In camel case they are `ServeOptions`. */
export const serveFlags = {
  kubeconfig: defineStringOption("The cluster to serve. Default: kubectl's, or the pod's own"),
  master: defineStringOption("The apiserver's URL, in place of the kubeconfig's"),
  'kube-api-qps': defineNumberOption('API requests a second', DEFAULTS.kubeApiQps),
  'kube-api-burst': defineNumberOption('API requests in a burst', DEFAULTS.kubeApiBurst),
  'tls-cert-file': defineStringOption('The serving certificate, as PEM (required)'),
  'tls-private-key-file': defineStringOption('Its private key, as PEM (required)'),
  'ca-cert-file': defineStringOption('The CA that the apiserver is told to trust. Default: the certificate itself'),
  'client-ca-file': defineStringOption('Give /metrics and /catch-up only to callers with a certificate from this CA'),
  'listen-address': defineStringOption('The address to listen on', DEFAULTS.listenAddress),
  port: defineNumberOption('The port to listen on', DEFAULTS.port),
  'webhook-url': defineStringOption('Where the apiserver reaches this server. Default: the address and port above'),
  'webhook-namespace': defineStringOption('The namespace of the Service, in place of --webhook-url'),
  'webhook-service-name': defineStringOption('A Service whose port 443 leads to this server'),
  'configuration-name': defineStringOption('The name of its two webhook configurations', DEFAULTS.configurationName),
  'keep-webhooks': { type: 'boolean', describe: 'Leave the webhooks registered on exit. Default: behind a Service' },
  'enabled-admission': defineListOption(
    `The routes to serve. There is also ${BIN_PACKING_ROUTE}`,
    DEFAULTS.enabledAdmission,
  ),
  'scheduler-name': defineListOption(
    "Schedulers whose pods are checked. The first is a Job's default",
    DEFAULTS.schedulerName,
  ),
  'admission-conf': defineStringOption('A file of resource groups for /pods/mutate, reloaded when it changes'),
  'ignored-namespaces': defineListOption("Namespaces that Volcano's rules leave alone", DEFAULTS.ignoredNamespaces),
  standalone: { type: 'boolean', describe: "Install Volcano's CRDs and default queue if missing, and open new queues" },
  'bin-packing-namespaces': {
    ...defineStringOption(`A label selector, as JSON, for the namespaces of ${BIN_PACKING_ROUTE}. Default: all`),
    coerce: (json: string) => {
      try {
        return JSON.parse(json);
      } catch {
        throw new Error(`--bin-packing-namespaces must be JSON such as {"matchLabels":{"a":"b"}}, not ${json}`);
      }
    },
  },
  'enable-healthz': { type: 'boolean', describe: 'Answer /healthz over plain HTTP at --healthz-address' },
  'healthz-address': defineStringOption(
    'HOST:PORT for /healthz. With no host, that of --listen-address',
    DEFAULTS.healthzAddress,
  ),
} satisfies Record<string, Options>;
