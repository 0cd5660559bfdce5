import { Duplex } from 'node:stream';
import { constants, deflateRawSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { serveSpdy } from './spdy.ts';

const encodeWords = (...words: number[]) => Buffer.from(new Uint32Array(words).buffer).swap32();
const encodeText = (text: string) => [encodeWords(Buffer.byteLength(text)), Buffer.from(text)];
const encodeFrame = (firstWord: number, payload: Buffer) => [encodeWords(firstWord, payload.length), payload];

function encodeStream({ port, data }: { port: string; data: Uint8Array }, index: number) {
  const id = 2 * index + 1;
  const block = Buffer.concat([encodeWords(1), ...encodeText('port'), ...encodeText(port)]);
  const zlibHeader = Buffer.alloc(index === 0 ? 6 : 0);
  const headers = deflateRawSync(block, { finishFlush: constants.Z_SYNC_FLUSH });
  const synStream = Buffer.concat([encodeWords(id, 0), Buffer.alloc(2), zlibHeader, headers]);
  return [...encodeFrame(0x8003_0001, synStream), ...encodeFrame(id, Buffer.from(data))];
}

test('streams have their headers and data, wherever the connection splits the frames', async () => {
  const streams = fc.array(fc.record({ port: fc.string(), data: fc.uint8Array({ minLength: 1 }) }), { maxLength: 4 });
  const property = fc.property(streams, fc.integer({ min: 1, max: 40 }), async (sent, chunkSize) => {
    const bytes = Buffer.concat(sent.flatMap(encodeStream));
    let offset = 0;
    const socket = new Duplex({
      read() {
        offset += chunkSize;
        setImmediate(() =>
          this.push(offset - chunkSize < bytes.length ? bytes.subarray(offset - chunkSize, offset) : null),
        );
      },
      write: (_chunk, _encoding, callback) => callback(),
    });
    const received = [];
    await serveSpdy(socket, (stream, headers) =>
      stream.on('data', (data) => received.push({ port: headers.get('port'), data: new Uint8Array(data) })),
    );
    expect(received).toEqual(sent);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
