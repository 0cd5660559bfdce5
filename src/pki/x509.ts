// node-forge cannot sign with ECDSA, so it builds the structure and node:crypto signs it.
import { createPublicKey, hash, type KeyObject, randomBytes, sign, type X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import asn1 from 'node-forge/lib/asn1.js';
import {
  type CertificateUsage,
  type DigestBits,
  EXTENDED_KEY_USAGES,
  EXTENSIONS,
  KEY_USAGE_BITS,
  NAME_ATTRIBUTES,
  type NameAttribute,
  SIGNATURE_ALGORITHMS,
} from './oids.ts';

export interface CertificateSubject {
  commonName?: string;
  groups?: string[];
  /** Further attributes of the distinguished name. */
  attributes?: [NameAttribute, string][];
  key: KeyObject;
  /** Of an issuer that kubeling did not create: its certificate, which has its exact name and key identifier. */
  certificate?: X509Certificate;
}

export interface CertificateContent {
  subject: CertificateSubject;
  /** Absent for a self-signed certificate. */
  issuer?: CertificateSubject;
  /** Default: whether it is self-signed. */
  isCa?: boolean;
  hosts?: string[];
  emailAddresses?: string[];
  uris?: string[];
  /** Default: signing, and for a leaf client authentication and, with `hosts`, server authentication. */
  usages?: CertificateUsage[];
  /** Default: 256. Ed25519 has no choice. */
  digestBits?: DigestBits;
  serial?: Buffer;
  notBefore: Date;
  notAfter: Date;
}

type Node = ReturnType<typeof asn1.create>;

// node-forge holds bytes in latin1 strings.
const createPrimitive = (type: number, bytes: string) => asn1.create(asn1.Class.UNIVERSAL, type, false, bytes);
const createSequence = (...items: Node[]) => asn1.create(asn1.Class.UNIVERSAL, asn1.Type.SEQUENCE, true, items);
const createSet = (item: Node) => asn1.create(asn1.Class.UNIVERSAL, asn1.Type.SET, true, [item]);
const createTagged = (tag: number, content: string | Node) =>
  typeof content === 'string'
    ? asn1.create(asn1.Class.CONTEXT_SPECIFIC, tag, false, content)
    : asn1.create(asn1.Class.CONTEXT_SPECIFIC, tag, true, [content]);
const createOid = (oid: string) => createPrimitive(asn1.Type.OID, asn1.oidToDer(oid).getBytes());
const TRUE = createPrimitive(asn1.Type.BOOLEAN, '\xff');
const encodeDer = (node: Node) => Buffer.from(asn1.toDer(node).getBytes(), 'latin1');

/** By default node-forge parses a bit string that happens to look like DER, such as a key. */
const parseDer = (bytes: string) => asn1.fromDer(bytes, { decodeBitStrings: false } as never);

const createTime = (date: Date) =>
  date.getUTCFullYear() < 2050
    ? createPrimitive(asn1.Type.UTCTIME, asn1.dateToUtcTime(date))
    : createPrimitive(asn1.Type.GENERALIZEDTIME, asn1.dateToGeneralizedTime(date));

const getChildren = (node: Node | undefined) => (node?.value ?? []) as Node[];
/** The fields of a version 3 TBSCertificate. */
const parseFields = ({ raw }: X509Certificate) => getChildren(getChildren(parseDer(raw.toString('latin1')))[0]);
const SUBJECT_FIELD_INDEX = 5;

function createDistinguishedName({ commonName, groups = [], attributes = [], certificate }: CertificateSubject): Node {
  if (certificate) return parseFields(certificate)[SUBJECT_FIELD_INDEX] as Node;
  const createAttribute = (type: NameAttribute, value: string) =>
    createSet(
      createSequence(
        createOid(NAME_ATTRIBUTES[type]),
        createPrimitive(
          type === 'country' ? asn1.Type.PRINTABLESTRING : asn1.Type.UTF8,
          Buffer.from(value).toString('latin1'),
        ),
      ),
    );
  return createSequence(
    ...attributes.map(([type, value]) => createAttribute(type, value)),
    ...groups.map((group) => createAttribute('organization', group)),
    ...(commonName ? [createAttribute('commonName', commonName)] : []),
  );
}

const exportPublicKey = ({ key }: CertificateSubject) => createPublicKey(key).export({ type: 'spki', format: 'der' });

/** Returns undefined for a certificate without that extension. */
function getKeyId(party: CertificateSubject): string | undefined {
  if (!party.certificate) return hash('sha256', exportPublicKey(party), 'buffer').toString('latin1', 0, 20);
  const extensions = getChildren(getChildren(parseFields(party.certificate).at(-1))[0]).map(getChildren);
  const value = extensions.find(([oid]) => oid?.value === createOid(EXTENSIONS.subjectKeyId).value)?.at(-1)?.value;
  return value && (parseDer(value as string).value as string);
}

const createExtension = (name: keyof typeof EXTENSIONS, value: Node, critical = false) =>
  createSequence(
    createOid(EXTENSIONS[name]),
    ...(critical ? [TRUE] : []),
    createPrimitive(asn1.Type.OCTETSTRING, encodeDer(value).toString('latin1')),
  );

const createAltName = (host: string) =>
  isIP(host) ? createTagged(7, String.fromCharCode(...ipaddr.parse(host).toByteArray())) : createTagged(2, host);

/** DER omits trailing zero bits, and states their number in the first octet. */
function createBitString(bitIndexes: number[]): Node {
  const lastIndex = Math.max(...bitIndexes);
  const octets = Buffer.alloc(2);
  octets.writeUInt16BE(bitIndexes.reduce((bits, index) => bits | (0x8000 >> index), 0));
  const content = String.fromCharCode(7 - (lastIndex % 8)) + octets.toString('latin1', 0, (lastIndex >> 3) + 1);
  return createPrimitive(asn1.Type.BITSTRING, content);
}

function buildExtensions(content: CertificateContent): Node[] {
  const { subject, issuer, isCa = !issuer, hosts = [], emailAddresses = [], uris = [] } = content;
  const leafUsages: CertificateUsage[] = hosts.length ? ['client auth', 'server auth'] : ['client auth'];
  const { usages = ['digital signature', ...(isCa ? (['cert sign'] as const) : leafUsages)] } = content;
  const lookUpUsages = <T>(table: Record<string, T>) => [...new Set(usages.flatMap((usage) => table[usage] ?? []))];
  const [usageBits, extendedUsages] = [lookUpUsages(KEY_USAGE_BITS), lookUpUsages(EXTENDED_KEY_USAGES)];
  const altNames = [
    ...hosts.map(createAltName),
    ...emailAddresses.map((address) => createTagged(1, address)),
    ...uris.map((uri) => createTagged(6, uri)),
  ];
  const authorityKeyId = issuer && getKeyId(issuer);
  const hasEmptyName = getChildren(createDistinguishedName(subject)).length === 0;
  return [
    usageBits.length > 0 && createExtension('keyUsage', createBitString(usageBits), true),
    createExtension('basicConstraints', isCa ? createSequence(TRUE) : createSequence(), true),
    isCa && createExtension('subjectKeyId', createPrimitive(asn1.Type.OCTETSTRING, getKeyId(subject) as string)),
    !!authorityKeyId && createExtension('authorityKeyId', createSequence(createTagged(0, authorityKeyId))),
    extendedUsages.length > 0 && createExtension('extendedKeyUsage', createSequence(...extendedUsages.map(createOid))),
    altNames.length > 0 && createExtension('subjectAltName', createSequence(...altNames), hasEmptyName),
  ].filter((extension) => extension !== false);
}

/** Returns a signed certificate in PEM format. */
export function signCertificate(content: CertificateContent): string {
  const { subject, issuer = subject, notBefore, notAfter, digestBits = 256 } = content;
  const { serial = Buffer.concat([Buffer.of(1), randomBytes(15)]) } = content;
  const keyType = issuer.key.asymmetricKeyType as keyof typeof SIGNATURE_ALGORITHMS;
  const algorithm = createSequence(
    createOid(SIGNATURE_ALGORITHMS[keyType][digestBits]),
    ...(keyType === 'rsa' ? [createPrimitive(asn1.Type.NULL, '')] : []),
  );
  const signed = createSequence(
    createTagged(0, createPrimitive(asn1.Type.INTEGER, '\x02')),
    createPrimitive(asn1.Type.INTEGER, serial.toString('latin1')),
    algorithm,
    createDistinguishedName(issuer),
    createSequence(createTime(notBefore), createTime(notAfter)),
    createDistinguishedName(subject),
    parseDer(exportPublicKey(subject).toString('latin1')),
    createTagged(3, createSequence(...buildExtensions(content))),
  );
  const digest = keyType === 'ed25519' ? null : `sha${digestBits}`;
  const signature = sign(digest, encodeDer(signed), issuer.key).toString('latin1');
  const der = encodeDer(createSequence(signed, algorithm, createPrimitive(asn1.Type.BITSTRING, `\0${signature}`)));
  return `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}
