import { expect, test } from 'vitest';
import { getApiPath } from './keys.ts';

test.each([
  ['pods/a/web', 'v1', '/api/v1/namespaces/a/pods/web'],
  ['minions/node.example.com', 'v1', '/api/v1/nodes/node.example.com'],
  ['services/specs/a/web', 'v1', '/api/v1/namespaces/a/services/web'],
  ['services/endpoints/a/web', 'v1', '/api/v1/namespaces/a/endpoints/web'],
  ['clusterroles/a:b', 'rbac.authorization.k8s.io/v1', '/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab'],
  ['example.com/pods/a/w', 'example.com/v2', '/apis/example.com/v2/namespaces/a/pods/w'],
  ['example.com/widgets/w', 'example.com/v2', '/apis/example.com/v2/widgets/w'],
])('returns the API path of %s', (key, apiVersion, path) => {
  expect(getApiPath(`/registry/${key}`, apiVersion)).toBe(path);
});
