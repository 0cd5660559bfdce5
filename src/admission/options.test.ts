import { expect, test, vi } from 'vitest';
import { resolveServeOptions } from './options.ts';
import { createRateLimiter } from './rate-limiter.ts';

const resolveOptions = (options = {}) =>
  resolveServeOptions({ tlsCertFile: 'tls.crt', tlsPrivateKeyFile: 'tls.key', ...options });

test('by default it is on loopback alone, and withdraws on exit', () => {
  const settings = resolveOptions({ port: undefined });
  expect(settings).toMatchObject({ keepWebhooks: false, healthz: { host: '127.0.0.1', port: 11251 } });
  expect(settings.getClientConfig('/jobs/mutate')).toEqual({ url: 'https://127.0.0.1:8443/jobs/mutate' });
});

test('addresses are taken as people write them', () => {
  expect(resolveOptions({ webhookUrl: 'https://hooks.example/a/' }).getClientConfig('/b')).toEqual({
    url: 'https://hooks.example/a/b',
  });
  expect(resolveOptions({ listenAddress: '::1' }).url).toBe('https://[::1]:8443');
  expect(resolveOptions({ healthzAddress: '[::1]:80' }).healthz).toEqual({ host: '::1', port: 80 });
  expect(resolveOptions({ webhookNamespace: 'a', webhookServiceName: 'b' }).keepWebhooks).toBe(true);
});

test.each([
  [{ port: 0 }, '--port must'],
  [{ port: 1.5 }, '--port must'],
  [{ kubeApiQps: Number.NaN }, '--kube-api-qps must'],
  [{ webhookUrl: 'http://hooks.example' }, 'must be an https URL'],
  [{ webhookNamespace: 'a' }, 'go together'],
  [{ webhookUrl: 'https://a', webhookNamespace: 'a', webhookServiceName: 'b' }, 'not both'],
  [{ listenAddress: '0.0.0.0' }, 'Say where the apiserver reaches'],
  [{ enabledAdmission: ['/job/mutate'] }, 'Did you mean /jobs/mutate?'],
  [{ healthzAddress: 'localhost' }, '--healthz-address must'],
])('%j is rejected', (options, message) => {
  expect(() => resolveOptions(options)).toThrow(message);
});

test('requests past the burst wait for the rate', async () => {
  const acquireToken = createRateLimiter(20, 3);
  const passed = vi.fn();
  const started = performance.now();
  const turns = Array.from({ length: 5 }, () => acquireToken().then(passed));
  await turns[2];
  expect(passed).toHaveBeenCalledTimes(3);
  await Promise.all(turns);
  expect(performance.now() - started).toBeGreaterThan(90);
});
