import { existsSync } from 'node:fs';
import { join as shellJoin } from 'shlex';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { createControlPlaneHandle } from '../cluster/open.ts';
import { createRecord, getClusterDirectory } from '../cluster/record.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { ComponentSpec } from '../spec/component.ts';
import { escapeControlCharacters, escapeSingleLine } from '../support/escape.ts';
import { DEFAULT_CLUSTER } from '../support/names.ts';
import { getSortedEntries } from '../support/records.ts';
import { computeAppliedDigest, readSettingsManifests } from './manifests.ts';
import { placeSpecs, type ResolvedArtifacts, resolveArtifacts } from './plan.ts';
import { prepareChange } from './reconfigure.ts';

const quoteForShell = (word: string) => shellJoin([word]);

/** Runs `work` with a control plane whose record is never stored. */
export async function withDryRunCluster<T>(
  settings: Settings,
  work: (controlPlane: ControlPlane) => Promise<T>,
): Promise<T> {
  const name = settings.name ?? DEFAULT_CLUSTER;
  // A real cluster of that name must be neither read nor written.
  const directory = existsSync(getClusterDirectory(name))
    ? `${getClusterDirectory(name)}.dry-run`
    : getClusterDirectory(name);
  const controlPlane = await createControlPlaneHandle(
    createRecord({ name, id: '0'.repeat(12), ephemeral: false, settings }),
    directory,
  );
  return work(controlPlane).finally(() => controlPlane.close());
}

/** Returns one line for each variable, argument, mount, certificate and file line of a component. */
function formatSpecLines(spec: ComponentSpec, artifacts: ResolvedArtifacts['artifacts']): string[] {
  const { name, env, args, files, ports, mounts = [], workload = {}, certificates } = spec;
  return [
    ...getSortedEntries(env).map(([variable, value]) => `${variable}=${quoteForShell(value)}`),
    quoteForShell(artifacts[name]?.location ?? spec.program.name),
    ...args.map((arg) => `  ${quoteForShell(arg)}`),
    ...Object.entries(ports).flatMap(([port, { requested }]) => (requested ? [`port ${port}: ${requested}`] : [])),
    ...mounts.map(
      ({ hostPath, mountPath, readOnly }) => `mount ${hostPath} at ${mountPath}${readOnly ? ', read-only' : ''}`,
    ),
    ...Object.entries(workload).map(([field, value]) => `${field}: ${JSON.stringify(value)}`),
    ...Object.entries(certificates).map(
      ([file, { commonName, groups = [], hosts = [] }]) =>
        `certificate ${file}: ${[`CN=${commonName}`, ...groups.map((group) => `O=${group}`), ...hosts].join(' ')}`,
    ),
    ...getSortedEntries(files).flatMap(([file, source]) =>
      'text' in source
        ? [
            `file ${file}:`,
            ...source.text
              .trimEnd()
              .split('\n')
              .map((line) => `  ${line}`),
          ]
        : 'hostPath' in source
          ? [`file ${file}: a copy of ${source.hostPath}`]
          : [],
    ),
  ];
}

const formatSection = (title: string, lines: string[]) =>
  escapeControlCharacters(`${[`# ${title}`, ...lines].join('\n')}\n`);

async function describeTranslation({ translation }: Settings): Promise<string[]> {
  if (!translation) return [];
  const yaml = (await import('js-yaml')).dump(translation.config, { lineWidth: -1 });
  return [formatSection(`the config, translated from ${translation.tool}`, [yaml.trimEnd()])];
}

/** Describes what create would run. Automatic ports are shown as their defaults. */
export function describeCreate(settings: Settings, signal: AbortSignal): Promise<string> {
  return withDryRunCluster(settings, async (controlPlane) => {
    const objects = await readSettingsManifests(settings, { signal, dryRun: true });
    const resolved = await resolveArtifacts(controlPlane, settings, { signal, dryRun: true });
    const specs = await placeSpecs(controlPlane, resolved, { signal, dryRun: true });
    const manifests = objects.map(({ kind, metadata }) => escapeSingleLine(`${kind}/${metadata.name}`));
    return [
      ...(await describeTranslation(settings)),
      ...specs.map((spec) => formatSection(spec.name, formatSpecLines(spec, resolved.artifacts))),
      ...(objects.length ? [formatSection('manifests', manifests)] : []),
    ].join('\n');
  });
}

/** Describes what apply would change. Empty if there is no change. */
export async function describeChange(
  controlPlane: ControlPlane,
  settings: Settings,
  signal: AbortSignal,
): Promise<string> {
  const resolved = await prepareChange(controlPlane, settings, { signal, dryRun: true });
  const specs = await placeSpecs(controlPlane, resolved, { signal, dryRun: true });
  const running = await controlPlane.runtime.listRunning();
  const diffLines = (lines: string[], others: string[], sign: string) =>
    lines.filter((line) => !others.includes(line)).map((line) => `${sign} ${line.trim()}`);
  const sections = specs.flatMap((spec) => {
    const { name } = spec;
    const after = formatSpecLines(spec, resolved.artifacts);
    if (!controlPlane.hasComponent(name)) return formatSection(`${name}: add`, diffLines(after, [], '+'));
    if (JSON.stringify(controlPlane.getSpec(name)) === JSON.stringify(spec))
      return running[name] ? [] : formatSection(`${name}: start`, []);
    const before = formatSpecLines(controlPlane.getSpec(name), controlPlane.record.artifacts);
    return formatSection(`${name}: restart`, [...diffLines(before, after, '-'), ...diffLines(after, before, '+')]);
  });
  const removed = controlPlane.specs.filter((old) => !specs.some(({ name }) => name === old.name));
  const isCurrent =
    computeAppliedDigest(
      resolved.settings,
      await readSettingsManifests(resolved.settings, { signal, dryRun: true }),
    ) === controlPlane.record.applied;
  return [
    ...sections,
    ...removed.map(({ name }) => formatSection(`${name}: remove`, [])),
    ...(isCurrent ? [] : [formatSection('nodes and manifests: reconcile', [])]),
  ].join('\n');
}
