import type { Endpoint } from '../spec/component.ts';
import { APISERVER } from '../support/names.ts';
import { mapValues } from '../support/records.ts';
import type { SpecBuilder } from './builder.ts';
import { defineComponent, resolveImage } from './define.ts';
import { formatPairList } from './flags.ts';
import { createApiIdentity, MASTERS_GROUP } from './identity.ts';

/** A user-supplied program. It receives its paths and address in environment variables, which `args` can reference. */
export const buildCustomComponentSpec: SpecBuilder = (context) => {
  const { name, placement, overrides } = context;
  // The prefix keeps a component named `ca` or `admin` from replacing that certificate.
  const identity = createApiIdentity(
    context,
    { commonName: `kubeling:${name}`, groups: overrides.groups ?? [MASTERS_GROUP] },
    `own.${name}`,
  );
  const { host, port } = placement.listen('main');
  const env: Record<string, string> = {
    KUBECONFIG: identity.kubeconfig,
    KUBELING_HOST: host,
    KUBELING_PORT: String(port),
    KUBELING_DATA: placement.getDataDirectory(),
    KUBELING_FILES: placement.getFilePath('files'),
    KUBELING_TLS_CERT: identity.cert,
    KUBELING_TLS_KEY: identity.key,
    KUBELING_CA: identity.ca,
  };
  const buildEndpoint = (path: string | undefined): Endpoint | undefined =>
    path === undefined ? undefined : { port: 'main', path, caName: overrides.tls ? 'ca' : undefined };
  const image =
    overrides.image && resolveImage(context, { name, kind: 'other', repository: 'docker.io/library', tag: 'latest' });
  const files = Object.entries(overrides.files ?? {}).map(([file, text]) => [`files/${file}`, { text }]);

  const spec = defineComponent(context, {
    needs: overrides.needs ?? [APISERVER],
    program: { name: `own.${name}`, binary: overrides.binary, image, command: overrides.command },
    leadingArgs: overrides.args,
    flags: { v: overrides.logLevel, 'feature-gates': formatPairList(overrides.featureGates) },
    env,
    workingDirectory: overrides.workingFolder,
    certificates: identity.certificates,
    files: { ...identity.files, ...Object.fromEntries(files) },
    ports: { main: { defaultPort: 8080 } },
    storesData: true,
    probe: buildEndpoint(overrides.probe),
    metrics: buildEndpoint(overrides.metrics),
  });
  const expandVariables = (text: string, variables: Record<string, string>) =>
    text.replace(/\$\((\w+)\)/g, (whole, variable) =>
      Object.hasOwn(variables, variable) ? `${variables[variable]}` : whole,
    );
  const fullEnv = mapValues(spec.env, (value) => expandVariables(value, env));
  return { ...spec, env: fullEnv, args: spec.args.map((arg) => expandVariables(arg, fullEnv)) };
};
