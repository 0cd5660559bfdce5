import { kubeling } from './kubeling.ts';

const fetched = JSON.parse((await kubeling(['fetch', '-o', 'json'])).stdout);
export const kubectlPath = fetched.find(({ name }) => name === 'kubectl').location;

export const WEBHOOK = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'operator' },
  webhooks: [
    {
      name: 'secrets.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'system', name: 'webhook-service' } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
    },
  ],
};

/** Rejects every Secret, and prints the resulting output of the kubectl whose path is its argument. */
export const WEBHOOK_OPERATOR = `
  import { execFile } from 'node:child_process';
  import { readFileSync } from 'node:fs';
  import { createServer } from 'node:https';
  import { json } from 'node:stream/consumers';
  const { KUBELING_WEBHOOK_CERT_DIR: directory, KUBELING_WEBHOOK_HOST: host, KUBELING_WEBHOOK_PORT: port } = process.env;
  const tls = { cert: readFileSync(directory + '/tls.crt'), key: readFileSync(directory + '/tls.key') };
  createServer(tls, async (incoming, reply) => {
    const { request: { uid }, ...type } = await json(incoming);
    reply.end(JSON.stringify({ ...type, response: { uid, allowed: false, status: { message: 'not today' } } }));
  }).listen(port, host, () => execFile(process.argv[2], ['create', 'secret', 'generic', 'x'], (_error, _out, errors) => {
    console.log(errors);
    process.exit();
  }));`;
