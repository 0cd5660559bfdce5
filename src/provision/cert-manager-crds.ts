// The kinds of cert-manager.io/v1 that the simulator's stand-in serves, for `certManager: true`.
import {
  booleanSchema,
  defineArray,
  defineCrd,
  defineMap,
  defineObject,
  defineStatus,
  freeFormSchema,
  integerSchema,
  stringSchema,
} from '../kube/crd-builder.ts';
import type { KubeObject } from '../kube/objects.ts';
import { EXTENDED_KEY_USAGES, KEY_USAGE_BITS } from '../pki/oids.ts';

const stringList = defineArray(stringSchema);
const defineEnum = (...values: string[]) => ({ ...stringSchema, enum: values });
const defineFields = (names: string, schema: object) =>
  Object.fromEntries(names.split(' ').map((name) => [name, schema]));

const certificateSpec = {
  ...defineObject({
    ...defineFields('secretName commonName literalSubject duration renewBefore signatureAlgorithm', stringSchema),
    ...defineFields('dnsNames ipAddresses uris emailAddresses', stringList),
    ...defineFields('isCA encodeUsagesInRequest', booleanSchema),
    ...defineFields('renewBeforePercentage revisionHistoryLimit', integerSchema),
    ...defineFields('keystores nameConstraints renewal', freeFormSchema),
    issuerRef: { ...defineObject(defineFields('name kind group', stringSchema)), required: ['name'] },
    subject: defineObject({
      ...defineFields(
        'organizations countries organizationalUnits localities provinces streetAddresses postalCodes',
        stringList,
      ),
      serialNumber: stringSchema,
    }),
    privateKey: defineObject({
      algorithm: defineEnum('RSA', 'ECDSA', 'Ed25519'),
      encoding: defineEnum('PKCS1', 'PKCS8'),
      rotationPolicy: defineEnum('Never', 'Always'),
      size: integerSchema,
    }),
    usages: defineArray(defineEnum(...Object.keys({ ...KEY_USAGE_BITS, ...EXTENDED_KEY_USAGES }))),
    secretTemplate: defineObject(defineFields('labels annotations', defineMap(stringSchema))),
    additionalOutputFormats: defineArray(defineObject({ type: defineEnum('DER', 'CombinedPEM') })),
    otherNames: defineArray(freeFormSchema),
  }),
  required: ['issuerRef', 'secretName'],
};

const issuerSpec = defineObject(defineFields('selfSigned ca acme vault venafi', freeFormSchema));

function defineKind(
  kind: string,
  spec: object,
  shortNames: string[],
  columns: Record<string, string> = {},
): KubeObject {
  const [apiVersion, plural, namespaced] = ['cert-manager.io/v1', `${kind.toLowerCase()}s`, kind !== 'ClusterIssuer'];
  return defineCrd(
    { apiVersion, kind, plural, shortNames, namespaced },
    {
      spec,
      status: defineStatus({ conditions: defineArray(freeFormSchema) }),
      subresources: { status: {} },
      columns: { Ready: '.status.conditions[?(@.type=="Ready")].status', ...columns },
    },
  );
}

export const CERT_MANAGER_CRDS: KubeObject[] = [
  defineKind('Certificate', certificateSpec, ['cert', 'certs'], { Secret: '.spec.secretName' }),
  defineKind('Issuer', issuerSpec, ['iss']),
  defineKind('ClusterIssuer', issuerSpec, ['ciss']),
];
