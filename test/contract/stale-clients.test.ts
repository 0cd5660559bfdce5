import { expect, test } from 'vitest';
import { runtimeConfig } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';
import { runVitestSuite } from '../support/vitest-run.ts';

/** `connect` returns a function that sends one request with the credentials that the kubeconfig has at that moment. */
const CLIENT = `
  import { readFileSync } from 'node:fs';
  import { request } from 'node:https';
  import { once } from 'node:events';
  function connect({ kubeconfigPath }, userAgent) {
    const { clusters: [{ cluster }], users: [{ user }] } = JSON.parse(readFileSync(kubeconfigPath, 'utf8'));
    const [ca, cert, key] = [cluster['certificate-authority-data'], ...Object.values(user)].map((data) => atob(data));
    return async (method, path, body) => {
      const headers = { 'user-agent': userAgent, 'content-type': 'application/json' };
      const sent = request(cluster.server + '/api/v1/namespaces/default/' + path, { method, headers, ca, cert, key, agent: false });
      const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
      await response.toArray();
      expect(response.statusCode).toBeLessThan(300);
    };
  }
  const CONFIG_MAP = ${JSON.stringify(configMap('a'))};
  let send, shared;`;

const defineTests = (prefix: string) => `
  each('${prefix}: the first test writes', async ({ cluster }) => {
    send = connect(cluster, 'leaked/1.0');
    await send('POST', 'configmaps', CONFIG_MAP);
  });
  each('${prefix}: an earlier client only reads', () => send('GET', 'configmaps'));
  each('${prefix}: an earlier client deletes', async ({ cluster }) => {
    await cluster.apply(CONFIG_MAP);
    await send('DELETE', 'configmaps/a');
  });
  each('${prefix}: a test writes as another user', async ({ cluster }) => {
    const kubeconfigPath = await cluster.kubeconfigFor({ user: 'operator', groups: ['system:masters'] });
    send = connect({ kubeconfigPath }, 'leaked/1.0');
    await send('POST', 'configmaps', CONFIG_MAP);
  });
  each('${prefix}: that user deletes', async ({ cluster }) => {
    await cluster.apply(CONFIG_MAP);
    await send('DELETE', 'configmaps/a');
  });
  each('${prefix}: the next test has its own client', async ({ cluster }) => {
    await (shared ?? connect(cluster, 'own'))('POST', 'configmaps', CONFIG_MAP);
    await cluster.reset();
    await connect(cluster, 'own')('POST', 'configmaps', CONFIG_MAP);
  });`;

test("a write by an earlier test's client fails the test that it affects, and no other", async () => {
  const { results } = await runVitestSuite(
    {
      'lease.test.js': `${CLIENT} const each = test; ${defineTests('lease')}`,
      'set-up.test.js': `${CLIENT}
        const each = testWith({ setUp: (cluster) => void (shared = connect(cluster, 'shared')) }); ${defineTests('setUp')}`,
    },
    { config: runtimeConfig },
  );
  expect(Object.keys(results)).toHaveLength(12);
  for (const [name, { state, errors }] of Object.entries(results)) {
    if (!name.endsWith('deletes')) expect.soft({ state, errors }, name).toEqual({ state: 'passed', errors: '' });
    else
      expect
        .soft(errors, name)
        .toMatch(/earlier test.*leaked\/1\.0: delete \/api\/v1\/namespaces\/default\/configmaps\/a/s);
  }
});
