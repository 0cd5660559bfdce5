import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ApiClient } from '../kube/api.ts';
import { listAndWatch } from '../kube/list-watch.ts';
import type { Stored } from './objects.ts';
import { Reflector } from './reflector.ts';

/** Lists `names` one to a page, and leaves watches open for the test to write to. */
async function startServer(names: string[], versions: Record<string, string> = {}) {
  const buildObject = (name: string) => ({ metadata: { name, resourceVersion: versions[name] } });
  const watches: ServerResponse[] = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, 'http://server');
    if (pathname !== '/things') return void response.end(JSON.stringify(buildObject(pathname.split('/')[2])));
    if (query.has('watch')) return void watches.push(response);
    const index = Number(query.get('continue'));
    const metadata = { resourceVersion: '1', continue: index + 1 < names.length ? String(index + 1) : '' };
    response.end(JSON.stringify({ metadata, items: [buildObject(names[index])] }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { watches, api: new ApiClient({ server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }) };
}

test('after a watch expires, the handler gets the missed creations and deletions', async () => {
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const names = ['a', 'b', 'c'];
  const { api, watches } = await startServer(names);
  const knownNames = new Set<string>();
  const reflector = new Reflector<Stored>(api, '/things', {
    onUpdate: ({ metadata }) => knownNames.add(metadata.name),
    onDelete: (key) => knownNames.delete(key),
    listKeys: () => knownNames,
  });
  await reflector.relist();
  expect([...knownNames]).toEqual(['a', 'b', 'c']);

  await expect.poll(() => watches.length, { timeout: 10_000 }).toBe(1);
  names.splice(1, 1, 'd');
  watches[0].end(`${JSON.stringify({ type: 'ERROR', object: { code: 410, message: 'too old' } })}\n`);
  await expect.poll(() => [...knownNames], { timeout: 10_000 }).toEqual(['a', 'c', 'd']);
});

test('catchUp lists again only if the watch has not passed the last write', async () => {
  const { api, watches } = await startServer(['a']);
  const onUpdate = vi.fn();
  const reflector = new Reflector<Stored>(api, '/things', { onUpdate });
  onTestFinished(() => reflector.stop());
  await reflector.catchUp(1);
  await expect.poll(() => watches.length, { timeout: 10_000 }).toBe(1);
  watches[0].write(`${JSON.stringify({ type: 'ADDED', object: { metadata: { name: 'b', resourceVersion: '5' } } })}\n`);
  await expect.poll(() => onUpdate.mock.calls.length, { timeout: 10_000 }).toBe(2);
  await reflector.catchUp(5);
  expect(onUpdate).toHaveBeenCalledTimes(2);
  await reflector.catchUp(6);
  expect(onUpdate).toHaveBeenCalledTimes(3);
  await reflector.catchUp();
  expect(onUpdate).toHaveBeenCalledTimes(4);
});

test('catchUp lists a named object again only if its resourceVersion differs', async () => {
  const versions = { a: '2' };
  const { api } = await startServer(['a'], versions);
  const onUpdate = vi.fn();
  const reflector = new Reflector<Stored>(api, '/things', { onUpdate }, { objectName: 'a' });
  onTestFinished(() => reflector.stop());
  await reflector.catchUp();
  await reflector.catchUp();
  expect(onUpdate).toHaveBeenCalledTimes(1);
  versions.a = '3';
  await reflector.catchUp();
  expect(onUpdate).toHaveBeenLastCalledWith({ metadata: { name: 'a', resourceVersion: '3' } });
});

test('a handler without onPage gets the pages as one list', async () => {
  const { api } = await startServer(['a', 'b']);
  const controller = new AbortController();
  const onList = vi.fn(() => controller.abort());
  await listAndWatch(api, '/things', { onList, onEvent() {} }, { signal: controller.signal });
  expect(onList.mock.calls).toMatchObject([[{ items: [{ metadata: { name: 'a' } }, { metadata: { name: 'b' } }] }]]);
});
