import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { HttpClient } from './http.ts';

test('an abort after the complete response keeps the socket open, even if the write has not finished', async () => {
  const received = Promise.withResolvers();
  await using server = createServer((request, response) => {
    received.resolve(buffer(request).then(({ length }) => length));
    response.writeHead(200, { 'content-length': 2 }).write('ok');
    request.on('end', () => response.end());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = new HttpClient({ server: `http://127.0.0.1:${server.address().port}` });
  onTestFinished(() => client.close());
  const controller = new AbortController();
  // Larger than the socket buffers.
  const body = Buffer.alloc(32_000_000);
  await client.send('POST', '/', { body, signal: controller.signal });
  controller.abort();
  expect(await received.promise).toBe(body.length);
});
