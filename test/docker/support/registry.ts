import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { execa } from 'execa';
import { createUniqueName } from '../../support/kubeling.ts';
import { docker } from './engine.ts';

export const LOGIN = btoa('tester:secret');

const computeDigest = (content: Buffer) => `sha256:${createHash('sha256').update(content).digest('hex')}`;

/**
 * A registry on loopback that requires LOGIN. Under any tag, its repository `good` has the files of a local image, and
 * `corrupt` has a layer that does not match its digest.
 */
export async function startRegistry(localImage: string) {
  const container = await docker('create', localImage, 'unused');
  const { stdout } = await execa('docker', ['export', container], { encoding: 'buffer', maxBuffer: 1e9 });
  await docker('rm', container);
  const architecture = await docker('version', '--format', '{{.Server.Arch}}');

  const documents = new Map<string, Buffer>();
  const add = (content: Buffer, digest = computeDigest(content)) => {
    documents.set(digest, content);
    return { digest, size: content.length };
  };
  const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
  const addImage = (layer: { digest: string; size: number }) => {
    const config = { Env: ['PATH=/usr/local/bin'], Labels: { run: createUniqueName() } };
    const image = { os: 'linux', architecture, config, rootfs: { type: 'layers', diff_ids: [layer.digest] } };
    const manifest = {
      schemaVersion: 2,
      mediaType: MANIFEST,
      config: { mediaType: 'application/vnd.oci.image.config.v1+json', ...add(Buffer.from(JSON.stringify(image))) },
      layers: [{ mediaType: 'application/vnd.oci.image.layer.v1.tar', ...layer }],
    };
    return add(Buffer.from(JSON.stringify(manifest))).digest;
  };
  const repositories = {
    good: addImage(add(Buffer.from(stdout))),
    corrupt: addImage(add(Buffer.alloc(1024), computeDigest(Buffer.from('something else')))),
  };

  const server = createServer(({ url, headers }, response) => {
    const sendError = (status: number, code: string, message: string) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'www-authenticate': 'Basic realm="test"' })
        .end(JSON.stringify({ errors: [{ code, message }] }));
    if (headers.authorization !== `Basic ${LOGIN}`) return sendError(401, 'UNAUTHORIZED', 'authentication required');
    const [, , repository, kind, reference = ''] = url.split('/');
    if (!repository) return response.end('{}');
    const digest = reference.startsWith('sha256:') ? reference : repositories[repository];
    const content = documents.get(digest);
    if (!content) return sendError(404, 'MANIFEST_UNKNOWN', 'manifest unknown');
    const type = kind === 'manifests' ? MANIFEST : 'application/octet-stream';
    response.writeHead(200, {
      'content-type': type,
      'content-length': content.length,
      'docker-content-digest': digest,
    });
    response.end(content);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
