import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Releases } from '../components/builder.ts';
import { RUNTIMES } from '../config/choices.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { ComponentSpec } from '../spec/component.ts';
import type { Artifact } from '../spec/runtime.ts';
import { getHomeDirectory } from '../support/directories.ts';
import { KubelingError, UsageError } from '../support/errors.ts';
import { APISERVER, NAME_PATTERN, NAME_RULE } from '../support/names.ts';
import { DamagedFileError, readStoredFile, writeStoredFile } from '../support/stored-file.ts';
import { KUBELING_VERSION } from '../support/version.ts';
import { RECORD_FORMAT } from './record-format.ts';

/**
 * A cluster's stored state. It is written before any resource that it names exists, so that delete can always finish.
 */
export interface ClusterRecord {
  name: string;
  id: string;
  ephemeral: boolean;
  phase: 'creating' | 'created' | 'deleting';
  settings: Settings;
  releases?: Releases;
  artifacts: Record<string, Artifact>;
  specs: ComponentSpec[];
  /** The kubeling version that built `specs`. Another version must rebuild them before it starts a component. */
  specsBuiltBy: string;
  /** Components that are no longer in the settings and have not been removed yet. */
  retired?: ComponentSpec[];
  /** For each component, a digest of the inputs of its last start. */
  fingerprints: Record<string, string>;
  /** Components that were stopped on request. Any other that does not run has crashed. */
  stoppedComponents?: string[];
  /** A digest of the nodes and manifests that were last applied in full. */
  applied?: string;
  /** The entry in the user's kubeconfig. */
  kubeconfig?: { file: string };
}

export const createRecord = (fields: Pick<ClusterRecord, 'name' | 'id' | 'ephemeral' | 'settings'>): ClusterRecord => ({
  phase: 'creating',
  ...fields,
  artifacts: {},
  specs: [],
  specsBuiltBy: KUBELING_VERSION,
  fingerprints: {},
});

export const getKubeVersion = ({ artifacts, releases, settings }: ClusterRecord): string =>
  artifacts[APISERVER]?.version ?? releases?.kubernetes ?? settings.kubeVersion;

const getClustersDirectory = () => join(getHomeDirectory(), 'clusters');

export function getClusterDirectory(name: string): string {
  if (!NAME_PATTERN.test(name))
    throw new UsageError(`${JSON.stringify(name)} cannot name a cluster: a name ${NAME_RULE}.`);
  return join(getClustersDirectory(), name);
}

export const RECORD_FILE = 'cluster.json';

/** The runtime whose state file is in a cluster's `directory`. */
export const findRuntimeKind = (directory: string): Settings['runtime'] | undefined =>
  RUNTIMES.find((kind) => existsSync(join(directory, `${kind}.json`)));

/** The record is unreadable. Only delete works on such a cluster. */
export class DamagedRecordError extends KubelingError {
  override name = 'DamagedRecordError';

  constructor(directory: string, problem: string) {
    const remedy = formatCommand(basename(directory), 'delete cluster');
    super(`${join(directory, RECORD_FILE)} ${problem}.\nRemove the damaged cluster with: ${remedy}`);
  }
}

export function readRecord(directory: string): ClusterRecord | undefined {
  const file = join(directory, RECORD_FILE);
  let record: ClusterRecord | undefined;
  try {
    record = readStoredFile(file, RECORD_FORMAT) as ClusterRecord | undefined;
  } catch (error) {
    throw error instanceof DamagedFileError ? new DamagedRecordError(directory, error.problem) : error;
  }
  if (record === undefined) {
    // The record is written before the runtime's state and deleted after it. A create may just have written both.
    if (findRuntimeKind(directory) && !existsSync(file)) throw new DamagedRecordError(directory, 'is missing');
    return undefined;
  }
  // Acting on a copy would stop or delete the original.
  if (record.name !== basename(directory)) {
    throw new KubelingError(
      `${file} belongs to the cluster ${JSON.stringify(record.name)}.\nGive the directory that name again, or delete the directory if it is a copy.`,
    );
  }
  return record;
}

export function writeRecord(directory: string, record: ClusterRecord): void {
  writeStoredFile(join(directory, RECORD_FILE), RECORD_FORMAT, record, { durable: !record.ephemeral });
}

/** The names that have a directory, whether or not a killed command left it without a record. */
export const listClusterNames = (): string[] =>
  existsSync(getClustersDirectory())
    ? readdirSync(getClustersDirectory())
        .filter((name) => NAME_PATTERN.test(name))
        .sort()
    : [];

/** Formats a command line that selects this cluster. */
export const formatCommand = (name: string, words: string): string =>
  `kubeling ${words}${name === 'default' ? '' : ` --name ${name}`}`;
