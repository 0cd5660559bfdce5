import type { ApiObject, CaName, Endpoint } from '../spec/component.ts';
import { formatHostPort } from '../spec/placement.ts';
import type { BuildContext, SpecBuilder } from './builder.ts';
import { defineComponent } from './define.ts';
import { selectCredentialFiles } from './identity.ts';

export const PROMETHEUS_VERSION = '3.5.0';

const IDENTITY = 'kubeling:prometheus';

type Target = Endpoint & { name: string };

export const buildPrometheusSpec: SpecBuilder = (context) => {
  const { placement, overrides, settings, earlierSpecs } = context;
  const targets = earlierSpecs.flatMap(({ name, metrics }) => (metrics ? [{ ...metrics, name }] : []));
  const caNames = [...new Set(targets.flatMap(({ caName }) => caName ?? []))];
  const config = {
    global: { scrape_interval: `${Math.round(settings.prometheus.scrapeInterval)}ms` },
    scrape_configs: targets.map((target) => createScrapeJob(context, target)),
  };
  const spec = defineComponent(context, {
    program: { name: 'prometheus', version: PROMETHEUS_VERSION, kind: 'other', repository: 'quay.io/prometheus' },
    flags: {
      'config.file': placement.getFilePath('prometheus.yaml'),
      'storage.tsdb.path': placement.getDataDirectory(),
      'storage.tsdb.retention.size': '1GB',
      'web.listen-address': formatHostPort(placement.listen('http')),
      // By default, any web page that the user opens may query it.
      'web.cors.origin': '^$',
      'log.level': (overrides.logLevel ?? 0) >= 4 ? 'debug' : undefined,
    },
    certificates: Object.fromEntries(
      caNames.map((caName) => [getCredentialName(caName), { caName, commonName: IDENTITY }]),
    ),
    files: {
      ...selectCredentialFiles(...caNames.flatMap((caName) => Object.values(getTlsFiles(caName)))),
      'prometheus.yaml': { text: JSON.stringify(config, null, 2) },
    },
    ports: { http: { defaultPort: 9090, audience: 'user' } },
    storesData: true,
    probe: { port: 'http', path: '/-/ready' },
    metrics: { port: 'http', path: '/metrics' },
    objects: createScrapeRbac(targets),
  });
  return { ...spec, args: spec.args.map(toSwitchFlag) };
};

/** Its command line accepts `--flag` and `--no-flag`, and rejects `--flag=true`. */
const toSwitchFlag = (arg: string) => arg.replace(/^--([^=]+)=true$/, '--$1').replace(/^--([^=]+)=false$/, '--no-$1');

const getCredentialName = (caName: CaName) => `prometheus.${caName}`;

const getTlsFiles = (caName: CaName) => ({
  ca_file: `${caName}.crt`,
  cert_file: `${getCredentialName(caName)}.crt`,
  key_file: `${getCredentialName(caName)}.key`,
});

function createScrapeJob({ placement }: BuildContext, { name, port, path, caName }: Target) {
  const files =
    caName && Object.entries(getTlsFiles(caName)).map(([key, file]) => [key, placement.getFilePath(`pki/${file}`)]);
  return {
    job_name: name,
    scheme: caName ? 'https' : 'http',
    metrics_path: path,
    tls_config: files && { ...Object.fromEntries(files), server_name: name },
    static_configs: [{ targets: [formatHostPort(placement.getPeerAddress(name, port))] }],
  };
}

function createScrapeRbac(targets: Target[]): ApiObject[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name: IDENTITY } };
  const paths = new Set(targets.filter(({ caName }) => caName === 'ca').map(({ path }) => path));
  return [
    { ...common, kind: 'ClusterRole', rules: [{ nonResourceURLs: [...paths], verbs: ['get'] }] },
    {
      ...common,
      kind: 'ClusterRoleBinding',
      roleRef: { apiGroup, kind: 'ClusterRole', name: IDENTITY },
      subjects: [{ apiGroup, kind: 'User', name: IDENTITY }],
    },
  ];
}
