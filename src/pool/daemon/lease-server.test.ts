import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { startLeaseServer } from './lease-server.ts';
import { JsonLinesChannel } from './protocol.ts';

const port = await startLeaseServer('secret', (channel) => channel.send('welcome'));

test('accepts a client with the token', async () => {
  const socket = connect(port, '127.0.0.1');
  expect(await new JsonLinesChannel(socket, socket).sendRequest({ token: 'secret' }, 10_000)).toBe('welcome');
  socket.destroy();
});

test.each([
  ['a wrong token', '{"token":"guess"}\n{"token":"secret"}\n'],
  ['no token', '{}\n'],
  ['null', 'null\n'],
  ['another protocol', 'GET / HTTP/1.1\r\n\r\n'],
  ['an oversized line', 'x'.repeat(5000)],
])('%s gets no response, and is disconnected', async (_what, text) => {
  const socket = connect(port, '127.0.0.1').resume();
  socket.write(text);
  await once(socket, 'end');
  expect(socket.bytesRead).toBe(0);
});
