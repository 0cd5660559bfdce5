// Replaces kube-webhook-certgen, which the hook Jobs of ingress-nginx, kube-prometheus-stack and other charts run.
import { generateKeyPairSync } from 'node:crypto';
import { parseArgs } from 'node:util';
import { ignoreStatus } from '../kube/api.ts';
import { type CertificateSubject, signCertificate } from '../pki/x509.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { expandVariables } from '../support/replacement.ts';
import type { SimulatorClient } from './client.ts';
import type { Container, Pod } from './objects.ts';

const DAY_MS = 86_400_000;
const VALIDITY_DAYS = 3650;

type Flags = Record<string, string | undefined>;

export const isCertgenImage = (image: string): boolean => /(^|\/)[^/:]*kube-webhook-certgen([:@]|$)/.test(image);

export async function runCertgen(client: SimulatorClient, pod: Pod, container: Container): Promise<void> {
  const { subcommand, flags } = parseCertgenArguments(pod, container);
  try {
    if (subcommand === 'create') await createSecret(client, flags);
    if (subcommand === 'patch') await patchCaBundles(client, flags);
  } catch (cause) {
    throw new KubelingError(`Cannot simulate kube-webhook-certgen ${subcommand}: ${getErrorMessage(cause)}`, { cause });
  }
}

const STRING_FLAGS = [
  ...['host', 'namespace', 'secret-name', 'secret-type', 'ca-name', 'cert-name', 'key-name'],
  ...['webhook-name', 'apiservice-name', 'patch-failure-policy'],
];

export function parseCertgenArguments(
  pod: Pod,
  { command = [], args = [], env = [] }: Container,
): { subcommand?: string; flags: Flags } {
  const fieldValues: Flags = { 'metadata.namespace': pod.metadata.namespace, 'metadata.name': pod.metadata.name };
  const variables = new Map(
    env.map(({ name, value, valueFrom }) => [name, value ?? fieldValues[valueFrom?.fieldRef?.fieldPath ?? '']]),
  );
  const { values, positionals } = parseArgs({
    args: [...command, ...args].map((word) => expandVariables(word, variables)),
    options: Object.fromEntries(STRING_FLAGS.map((name) => [name, { type: 'string' }])),
    strict: false,
  });
  return {
    subcommand: positionals.find((word) => word === 'create' || word === 'patch'),
    flags: Object.fromEntries(Object.entries(values).map(([name, value]) => [name, String(value)])),
  };
}

function requireFlag(flags: Flags, name: string): string {
  const value = flags[name];
  if (!value) throw new KubelingError(`the flag --${name} is missing.`);
  return value;
}

const getSecretsPath = (flags: Flags) =>
  `/api/v1/namespaces/${encodeURIComponent(requireFlag(flags, 'namespace'))}/secrets`;

/** An existing Secret is kept. */
async function createSecret(client: SimulatorClient, flags: Flags): Promise<void> {
  const hosts = requireFlag(flags, 'host').split(',');
  const [issuer, subject] = ['kube-webhook-certgen-ca', 'kube-webhook-certgen'].map((commonName) => ({
    commonName,
    key: generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey,
  })) as [CertificateSubject, CertificateSubject];
  const validity = {
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + VALIDITY_DAYS * DAY_MS),
  };
  // The fork that has this flag names the keys as that type requires.
  const isTls = flags['secret-type'] === 'kubernetes.io/tls';
  const secret = {
    metadata: { name: requireFlag(flags, 'secret-name') },
    type: flags['secret-type'],
    stringData: {
      [flags['ca-name'] ?? (isTls ? 'ca.crt' : 'ca')]: signCertificate({ subject: issuer, ...validity }),
      [flags['cert-name'] ?? (isTls ? 'tls.crt' : 'cert')]: signCertificate({ subject, issuer, hosts, ...validity }),
      [flags['key-name'] ?? (isTls ? 'tls.key' : 'key')]: subject.key.export({ type: 'sec1', format: 'pem' }),
    },
  };
  await client.save('secrets', 'POST', getSecretsPath(flags), secret).catch(ignoreStatus(409));
}

async function patchCaBundles(client: SimulatorClient, flags: Flags): Promise<void> {
  const {
    'webhook-name': webhookName,
    'apiservice-name': apiServiceName,
    'patch-failure-policy': failurePolicy,
  } = flags;
  const { data } = await client.get(
    `${getSecretsPath(flags)}/${encodeURIComponent(requireFlag(flags, 'secret-name'))}`,
  );
  const caBundle = data?.[flags['ca-name'] ?? 'ca'] ?? data?.['ca.crt'];
  if (apiServiceName) {
    const path = `/apis/apiregistration.k8s.io/v1/apiservices/${encodeURIComponent(apiServiceName)}`;
    await client.merge('apiservices', path, { spec: { caBundle, insecureSkipTLSVerify: false } });
  }
  for (const type of ['validating', 'mutating']) {
    if (!webhookName || flags[`patch-${type}`] === 'false') continue;
    const resource = `${type}webhookconfigurations`;
    const path = `/apis/admissionregistration.k8s.io/v1/${resource}/${encodeURIComponent(webhookName)}`;
    const configuration = await client.get(path);
    for (const webhook of configuration.webhooks ?? []) {
      webhook.clientConfig.caBundle = caBundle;
      if (failurePolicy) webhook.failurePolicy = failurePolicy;
    }
    await client.save(resource, 'PUT', path, configuration);
  }
}
