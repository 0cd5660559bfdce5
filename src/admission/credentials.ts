import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import type { ServeOptions } from './options.ts';

/** Reads the server's certificate files as PEM. An error names the file and its flag. */
export async function readCredentials(options: ServeOptions) {
  const { tlsCertFile, tlsPrivateKeyFile, caCertFile, clientCaFile, decrypt = (data) => data } = options;
  const readPemFile = async (flag: string, file: string, parse: (pem: string) => unknown) => {
    let step = 'read';
    try {
      const stored = await readFile(file);
      step = 'decrypt';
      const pem = Buffer.from(await decrypt(stored, file)).toString();
      step = 'parse';
      parse(pem);
      return pem;
    } catch (cause) {
      const message = `Cannot ${step} ${file}.\n  ${getErrorMessage(cause)}\nGive --${flag} a readable PEM file.`;
      throw new KubelingError(message, { cause });
    }
  };
  const readCertificate = (flag: string, file: string) => readPemFile(flag, file, (pem) => new X509Certificate(pem));

  const cert = await readCertificate('tls-cert-file', tlsCertFile);
  const key = await readPemFile('tls-private-key-file', tlsPrivateKeyFile, createPrivateKey);
  if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
    throw new KubelingError(`${tlsPrivateKeyFile} is not the key of ${tlsCertFile}. Give a pair that matches.`);
  }
  return {
    cert,
    key,
    ca: caCertFile ? await readCertificate('ca-cert-file', caCertFile) : cert,
    clientCa: clientCaFile && (await readCertificate('client-ca-file', clientCaFile)),
  };
}
