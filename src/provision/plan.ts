import { getKubebuilderAssetVersions } from '../artifacts/binaries.ts';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { isBinPackingActive } from '../components/admission.ts';
import { buildSpecs, getKubeVersion, type SpecInput } from '../components/all.ts';
import type { Releases } from '../components/builder.ts';
import { countMinorSteps, getEtcdRelease, isInMinorRange, OLDEST_MINOR } from '../components/versions.ts';
import { DEFAULT_KUBE_VERSION } from '../config/choices.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { ComponentSpec } from '../spec/component.ts';
import type { Artifact, OperationOptions } from '../spec/runtime.ts';
import { UsageError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import { mapValues } from '../support/records.ts';
import { getMinorRelease, isMinorRelease } from '../support/semantic-version.ts';

/** Settings, with the programs that they require resolved. */
export interface ResolvedArtifacts extends SpecInput {
  artifacts: Record<string, Artifact>;
  /** The resolved version of the apiserver. */
  kubeVersion: string;
}

/** Downloads the programs for `settings` and reads their versions. It does not change the cluster. */
export async function resolveArtifacts(
  controlPlane: ControlPlane,
  settings: Settings,
  operationOptions: OperationOptions,
  realNodeCounts?: SpecInput['realNodeCounts'],
): Promise<ResolvedArtifacts> {
  const { ephemeral, runtime, record } = controlPlane;
  const releases = await chooseReleases(controlPlane, settings, operationOptions);
  // etcd keeps the version that wrote its data: it can neither skip a minor version nor downgrade after a failure.
  const etcd = record.artifacts.etcd?.version;
  const artifacts = await runtime.resolveArtifacts(
    buildSpecs({ settings, ephemeral, releases, versions: { etcd }, realNodeCounts }),
    operationOptions,
  );
  // A build from source reports v0.0.0, and is assumed to have the requested version.
  const validated = mapValues(artifacts, (each) =>
    each.version?.startsWith('0.') ? { ...each, version: undefined } : each,
  );
  assertEtcdCanOpenData(etcd, validated.etcd);
  const versions = mapValues(validated, ({ version }) => version);
  const kubeVersion = getKubeVersion({ releases, versions });
  assertSupportedVersion(kubeVersion);
  if (settings.binPacking.enabled && !isBinPackingActive(settings, kubeVersion)) {
    const message = `Bin packing is not installed: the scheduler of Kubernetes ${kubeVersion} has no profiles. Use 1.18 or later.`;
    process.emitWarning(message, 'KubelingWarning');
  }
  return { settings, ephemeral, releases, versions, realNodeCounts, artifacts: validated, kubeVersion };
}

/** Builds the specs for `resolved`, with the paths and addresses that the runtime assigns. */
export async function placeSpecs(
  controlPlane: ControlPlane,
  resolved: ResolvedArtifacts,
  operationOptions: OperationOptions & { reassignPorts?: string[] },
): Promise<ComponentSpec[]> {
  const resolvePlacement = await controlPlane.runtime.placeComponents(buildSpecs(resolved), operationOptions);
  // Normalized as the record stores them, so that both compare equal.
  return JSON.parse(JSON.stringify(buildSpecs(resolved, resolvePlacement)));
}

async function chooseReleases(
  { record, runtime }: ControlPlane,
  settings: Settings,
  operationOptions: OperationOptions,
): Promise<Releases> {
  const { kubeVersion, source } = settings;
  assertSupportedVersion(kubeVersion);
  const current = record.releases;
  const assets =
    settings.runtime === 'binary' && !current
      ? await getKubebuilderAssetVersions({ ...operationOptions, source })
      : undefined;
  let kubernetes = kubeVersion;
  if (!settings.origins.kubeVersion && kubeVersion === DEFAULT_KUBE_VERSION) {
    // The version that KUBEBUILDER_ASSETS selected stays when that variable changes.
    kubernetes = current?.kubernetes ?? kubeVersion;
    if (assets && settings.preset === 'envtest') kubernetes = assets.kubernetes ?? throwInvalidAssets();
  } else if (isMinorRelease(kubeVersion)) {
    const isCurrent = current?.kubernetes.startsWith(`${kubeVersion}.`);
    kubernetes =
      current && isCurrent ? current.kubernetes : await runtime.findLatestPatch(kubeVersion, operationOptions);
  }
  const assetsEtcd = assets?.kubernetes === kubernetes ? assets.etcd : undefined;
  return { kubernetes, etcd: current?.etcd ?? assetsEtcd ?? getEtcdRelease(kubernetes) };
}

/** KUBELING_BIN_DIR, the config, or a source's nearest version can supply another etcd than the requested one. */
function assertEtcdCanOpenData(dataVersion: string | undefined, etcd: Artifact | undefined): void {
  if (!dataVersion || !etcd?.version) return;
  const step = countMinorSteps(dataVersion, etcd.version);
  if (step === 0 || step === 1) return;
  throw new UsageError(
    `etcd ${dataVersion} wrote this cluster's data, but ${etcd.location} is etcd ${etcd.version}. etcd can neither downgrade nor skip a minor version.\n` +
      `Nothing was changed. Provide etcd ${getMinorRelease(dataVersion)} through KUBELING_BIN_DIR or components.etcd, or unset the one that selects ${etcd.version}.`,
  );
}

function throwInvalidAssets(): never {
  throw new UsageError(
    `KUBEBUILDER_ASSETS is ${process.env.KUBEBUILDER_ASSETS}, which has no ${APISERVER} that reports a version. Correct it, unset it, or set kubeVersion.`,
  );
}

function assertSupportedVersion(version: string): void {
  if (isInMinorRange(version, [OLDEST_MINOR])) return;
  throw new UsageError(`Kubernetes ${version} is older than kubeling can run. Choose 1.${OLDEST_MINOR} or later.`);
}
