// The server side of SPDY/3, as far as the apiserver uses it for port-forward: it has no flow control and no push.
import { Duplex } from 'node:stream';
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';

const FRAME_TYPES = { synStream: 1, synReply: 2, resetStream: 3, ping: 6 };
const CONTROL_PREFIX = 0x8003_0000;
const FIN_FLAG = 1;
const FRAME_HEADER_BYTES = 8;
const WINDOW_BYTES = 32_768;
const SYNC_FLUSH = { finishFlush: constants.Z_SYNC_FLUSH };

function encodeUint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** The zlib dictionary of header blocks, which section 2.6.10.1 of the protocol's draft 3 defines. */
const createDictionary = (): Buffer =>
  Buffer.concat([
    ...(
      'options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,' +
      'allow,authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,' +
      'content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,' +
      'if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,' +
      'proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,' +
      'user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,' +
      'keep-alive,origin'
    )
      .split(',')
      .flatMap((word) => [encodeUint32(word.length), Buffer.from(word)]),
    Buffer.from(
      '100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505' +
        '203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized' +
        '403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable' +
        'Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT' +
        'chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,' +
        'text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0.',
    ),
  ]);

function parseHeaderBlock(block: Buffer): Map<string, string> {
  let offset = 4;
  const readString = () => {
    const start = offset + 4;
    offset = start + block.readUInt32BE(offset);
    return block.toString('utf8', start, offset);
  };
  const headers = new Map<string, string>();
  while (offset < block.length) headers.set(readString(), readString());
  return headers;
}

/** Calls `onStream` for each stream that the client opens. Resolves when the client closes the connection. */
export async function serveSpdy(
  socket: Duplex,
  onStream: (stream: Duplex, headers: Map<string, string>) => void,
): Promise<void> {
  const streams = new Map<number, Duplex>();
  // All header blocks of one direction form one zlib stream, which is flushed after each.
  let inflateWindow: Buffer | undefined;
  let hasReplied = false;

  const writeFrame = (firstWord: number, flags: number, payload: Buffer, callback?: () => void) =>
    socket.write(
      Buffer.concat([encodeUint32(firstWord), encodeUint32((flags << 24) | payload.length), payload]),
      callback,
    );

  function acceptStream(id: number, compressedHeaders: Buffer): void {
    // The zlib header, with the dictionary's checksum, has 6 bytes.
    const input = inflateWindow ? compressedHeaders : compressedHeaders.subarray(6);
    inflateWindow ??= createDictionary();
    const block = inflateRawSync(input, { ...SYNC_FLUSH, dictionary: inflateWindow });
    inflateWindow = Buffer.concat([inflateWindow, block]).subarray(-WINDOW_BYTES);
    const zlibHeader = Buffer.from(hasReplied ? [] : [0x78, 0x9c]);
    hasReplied = true;
    const reply = Buffer.concat([encodeUint32(id), zlibHeader, deflateRawSync(encodeUint32(0), SYNC_FLUSH)]);
    writeFrame(CONTROL_PREFIX + FRAME_TYPES.synReply, 0, reply);
    const stream = new Duplex({
      read() {},
      write: (chunk, _encoding, callback) => void writeFrame(id, 0, chunk, callback),
      final: (callback) => void writeFrame(id, FIN_FLAG, Buffer.alloc(0), callback),
      destroy(error, callback) {
        if (streams.delete(id) && !this.writableFinished) writeFrame(id, FIN_FLAG, Buffer.alloc(0));
        callback(error);
      },
    });
    streams.set(id, stream);
    onStream(stream, parseHeaderBlock(block));
  }

  function handleFrame(firstWord: number, flags: number, payload: Buffer): void {
    const type = firstWord - CONTROL_PREFIX;
    if (type === FRAME_TYPES.synStream) acceptStream(payload.readUInt32BE(), payload.subarray(10));
    else if (type === FRAME_TYPES.resetStream) streams.get(payload.readUInt32BE())?.destroy();
    else if (type === FRAME_TYPES.ping) writeFrame(firstWord, 0, payload);
    else {
      // A data frame starts with its stream's ID.
      if (payload.length) streams.get(firstWord)?.push(payload);
      if (flags & FIN_FLAG) streams.get(firstWord)?.push(null);
    }
  }

  let pending = Buffer.alloc(0);
  try {
    for await (const chunk of socket) {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= FRAME_HEADER_BYTES) {
        const end = FRAME_HEADER_BYTES + pending.readUIntBE(5, 3);
        if (pending.length < end) break;
        handleFrame(pending.readUInt32BE(), pending.readUInt8(4), pending.subarray(FRAME_HEADER_BYTES, end));
        pending = pending.subarray(end);
      }
    }
  } finally {
    for (const stream of streams.values()) stream.destroy();
  }
}
