// Stands for an operator: it reports what it sees of its pod, and denies every admission review.
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';

const failingPaths = new Set(process.env.FAILING_PATH ? [process.env.FAILING_PATH] : []);

function callApi(path) {
  const read = (name) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, 'utf8');
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const options = { host, port, path, ca: read('ca.crt'), headers: { authorization: `Bearer ${read('token')}` } };
  return new Promise((resolve, reject) => https.get(options, (response) => resolve(json(response))).on('error', reject));
}

const actions = {
  '/identity': () => ({ args: process.argv.slice(2), env: process.env, uid: process.getuid(), cwd: process.cwd() }),
  '/read': (path) => readFileSync(path, 'utf8'),
  '/write': (path) => writeFileSync(path, ''),
  '/api': callApi,
  '/print': (text) => console.log(text),
  '/fail': (path) => failingPaths.add(path),
  '/exit': (code) => process.exit(Number(code)),
};

http
  .createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost');
    const result = await Promise.try(() => actions[pathname]?.(searchParams.get('value'))).catch(({ code }) => code);
    response.writeHead(failingPaths.has(pathname) ? 500 : 200).end(JSON.stringify(result ?? null));
  })
  .listen(process.env.HTTP_PORT, '127.0.0.1', () => console.log('listening'));

const { CERTIFICATE_DIRECTORY = '/tmp/k8s-webhook-server/serving-certs' } = process.env;
const [cert, key] = ['crt', 'key'].map((type) => readFileSync(`${CERTIFICATE_DIRECTORY}/tls.${type}`));
https
  .createServer({ cert, key }, async (request, response) => {
    response.setHeader('content-type', 'application/json');
    if (request.method === 'GET') {
      response.statusCode = request.url.startsWith('/apis/local.example.com/v1') ? 200 : 404;
      return response.end(JSON.stringify({ kind: 'APIResourceList', groupVersion: 'served-locally/v1', resources: [] }));
    }
    const { apiVersion, kind, request: review } = await json(request);
    const denial = { uid: review.uid, allowed: false, status: { message: `denied by process ${process.pid}` } };
    response.end(JSON.stringify({ apiVersion, kind, response: denial }));
  })
  .listen(process.env.HTTPS_PORT, '127.0.0.1');
