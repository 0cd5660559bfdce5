import type { ComponentSpec, Program } from '../spec/component.ts';
import { APISERVER } from '../support/names.ts';
import { NODE_IMAGE_TAG } from '../support/node-version.ts';
import type { BuildContext } from './builder.ts';
import { type FlagConflicts, omitConflictingFlags } from './flag-conflicts.ts';
import { attachFlagFiles } from './flag-files.ts';
import { type Flags, renderFlags } from './flags.ts';

/** The default source of a program. */
export interface DefaultProgram {
  name: string;
  version?: string;
  /** `kubeImageRepository` applies to the kind `kubernetes` alone. */
  kind: 'kubernetes' | 'other';
  repository: string;
  imageName?: string;
  /** Default: `v` and the version. */
  tag?: string;
}

export const OFFICIAL_REPOSITORY = 'registry.k8s.io';

export const NODE_PROGRAM: DefaultProgram = {
  name: 'node',
  kind: 'other',
  repository: 'docker.io/library',
  tag: NODE_IMAGE_TAG,
};

export const getKubernetesProgram = ({ releases }: BuildContext, name: string): DefaultProgram => ({
  name,
  version: releases.kubernetes,
  kind: 'kubernetes',
  repository: OFFICIAL_REPOSITORY,
});

export function resolveImage({ settings, overrides: { image = {} } }: BuildContext, defaults: DefaultProgram): string {
  if (typeof image === 'string') return image;
  const shared = (defaults.kind === 'kubernetes' && settings.kubeImageRepository) || settings.imageRepository;
  const repository = (image.repository ?? shared ?? defaults.repository).replace(/\/$/, '');
  return `${repository}/${image.name ?? defaults.imageName ?? defaults.name}:${image.tag ?? defaults.tag ?? `v${defaults.version}`}`;
}

type Definition = Partial<Omit<ComponentSpec, 'name' | 'program' | 'args'>> & {
  program: DefaultProgram | Program;
  flags?: Flags;
  conflicts?: FlagConflicts;
  leadingArgs?: string[];
};

/** Builds a spec from a component's `definition`, overridden by the settings that all components accept. */
export function defineComponent(context: BuildContext, definition: Definition): ComponentSpec {
  const { program, flags = {}, conflicts = [], leadingArgs = [], ports = {}, ...rest } = definition;
  const { binary, extraArgs, env, mounts, port, bindAddress, replicas, resources, nodeSelector, tolerations } =
    context.overrides;
  const defaults = omitConflictingFlags(flags, conflicts, renderFlags(extraArgs));
  const { args, files } = attachFlagFiles(context, renderFlags(defaults, extraArgs));
  return {
    name: context.name,
    needs: [APISERVER],
    program:
      'kind' in program
        ? {
            name: program.name,
            version: program.version,
            binary,
            image: resolveImage(context, program),
            command: program.name,
          }
        : program,
    args: [...leadingArgs, ...args],
    files: {},
    certificates: {},
    ...rest,
    ...(Object.keys(files).length > 0 && { files: { ...rest.files, ...files } }),
    env: { ...rest.env, ...env },
    ports: Object.fromEntries(
      Object.entries(ports).map(([name, each], index) => [
        name,
        index ? each : { ...each, requested: port, bindAddress },
      ]),
    ),
    mounts,
    workload: { ...rest.workload, replicas, resources, nodeSelector, tolerations },
  };
}
