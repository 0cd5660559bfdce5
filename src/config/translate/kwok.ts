import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../../support/names.ts';
import { parseQuantity, QUANTITY_PATTERN } from '../../support/units.ts';
import { type ComponentPatch, translateComponentPatch } from './component-patch.ts';
import {
  type FieldHandlers,
  getChild,
  ignoreField,
  isTrue,
  type SourceField,
  splitPairs,
  type Translation,
} from './translation.ts';

/** Components by the prefix of their options, as in `kubeSchedulerPort`. */
const COMPONENTS: Record<string, string> = {
  etcd: 'etcd',
  kubeApiserver: APISERVER,
  kubeControllerManager: CONTROLLER_MANAGER,
  kubeScheduler: SCHEDULER,
  prometheus: 'prometheus',
};
const RUNTIMES: Record<string, string> = { binary: 'binary', docker: 'docker', podman: 'docker' };

export function translateKwokctlConfiguration(translation: Translation, root: SourceField, directory: string): void {
  // kwokctl creates no nodes.
  translation.setField(['nodes'], root, 0);
  const patches = new Map<string, ComponentPatch>();
  translation.visitFields(root, {
    apiVersion: ignoreField,
    kind: ignoreField,
    metadata: ignoreField,
    status: ignoreField,
    options: (options) => translation.visitFields(options, createOptionHandlers(translation)),
    componentsPatches(list) {
      for (const item of translation.listItems(list)) {
        const name = String(getChild(item, 'name').value);
        if (!Object.values(COMPONENTS).includes(name)) translation.rejectField(item, `It does not run ${name}`);
        else readPatch(translation, item, name, patches.getOrInsert(name, { args: [], volumes: [] }));
      }
    },
  });
  for (const [name, patch] of patches) translateComponentPatch(translation, name, patch, { directory });
}

function readPatch(translation: Translation, item: SourceField, component: string, patch: ComponentPatch): void {
  const visitItems = (knownFields: string[], visit: (source: SourceField, get: (name: string) => string) => void) => {
    const handlers = Object.fromEntries(knownFields.map((name) => [name, ignoreField]));
    return (list: SourceField) => {
      for (const source of translation.listItems(list)) {
        translation.visitFields(source, handlers);
        visit(source, (name) => String(getChild(source, name).value ?? ''));
      }
    };
  };
  translation.visitFields(item, {
    name: ignoreField,
    extraArgs: visitItems(['key', 'value', 'override'], (source, get) => {
      const hasValue = getChild(source, 'value').value !== undefined;
      patch.args.push({ flag: get('key'), value: hasValue ? get('value') : 'true', source });
    }),
    extraEnvs: visitItems(['name', 'value'], (source, get) =>
      translation.setField(['components', component, 'env', get('name')], source, get('value')),
    ),
    extraVolumes: visitItems(['name', 'hostPath', 'mountPath', 'readOnly', 'pathType'], (source, get) => {
      const readOnly = isTrue(getChild(source, 'readOnly'));
      patch.volumes.push({ source, hostPath: get('hostPath'), mountPath: get('mountPath'), readOnly });
    }),
  });
}

function createOptionHandlers(translation: Translation): FieldHandlers {
  const copyTo = (component: string, ...path: string[]) => translation.copyTo('components', component, ...path);
  const setFlag = (component: string, flag: string, field: SourceField, value: string) =>
    translation.setField(['components', component, 'extraArgs', flag], field, value);
  /** For a switch whose one value is what kubeling always does. */
  const acceptOnly = (expected: boolean) => (field: SourceField) => {
    if (isTrue(field) !== expected) translation.rejectField(field);
  };
  const setEnabled = (name: unknown, isEnabled: boolean, field: SourceField) => {
    if (name === 'prometheus') translation.setField(['prometheus', 'enabled'], field, isEnabled);
    else if (name === SCHEDULER || name === CONTROLLER_MANAGER) {
      translation.setField(['components', name, 'enabled'], field, isEnabled);
    } else if (name === 'kwok-controller')
      translation.setField(['components', 'simulator', 'enabled'], field, isEnabled);
    // The simulator serves the metrics API.
    else if (isEnabled !== ['etcd', APISERVER].includes(String(name)) && name !== 'metrics-server') {
      translation.rejectField(field, isEnabled ? `It does not run ${name}` : `It needs ${name}`);
    }
  };
  const handlers: FieldHandlers = {
    kubeVersion: translation.copyTo('kubeVersion'),
    kubeImagePrefix: translation.copyTo('kubeImageRepository'),
    etcdImagePrefix: copyTo('etcd', 'image', 'repository'),
    prometheusImagePrefix: copyTo('prometheus', 'image', 'repository'),
    kubeSchedulerConfig: copyTo(SCHEDULER, 'config'),
    kubeAuditPolicy: copyTo(APISERVER, 'auditPolicy'),
    kubeApiserverCertSANs: copyTo(APISERVER, 'extraSANs'),
    bindAddress: copyTo(APISERVER, 'bindAddress'),
    quietPull: ignoreField,
    enableMetricsServer: ignoreField,
    securePort: acceptOnly(true),
    kubeAdmission: acceptOnly(true),
    disableQPSLimits: acceptOnly(true),
    insecureKubeconfig: acceptOnly(false),
    disableKubeScheduler: (field) => setEnabled(SCHEDULER, !isTrue(field), field),
    disableKubeControllerManager: (field) => setEnabled(CONTROLLER_MANAGER, !isTrue(field), field),
    enable(list) {
      for (const item of translation.listItems(list)) setEnabled(item.value, true, item);
    },
    disable(list) {
      for (const item of translation.listItems(list)) setEnabled(item.value, false, item);
    },
    runtime(field) {
      if (!Object.hasOwn(RUNTIMES, String(field.value))) translation.rejectField(field, 'Use binary or docker');
      else translation.setField(['runtime'], field, RUNTIMES[String(field.value)]);
    },
    kubeFeatureGates: (field) => translation.setField(['featureGates'], field, Object.fromEntries(splitPairs(field))),
    kubeRuntimeConfig: (field) =>
      translation.setField(['components', APISERVER, 'runtimeConfig'], field, Object.fromEntries(splitPairs(field))),
    kubeAuthorization(field) {
      if (!isTrue(field)) setFlag(APISERVER, 'authorization-mode', field, 'AlwaysAllow');
    },
    kubeControllerManagerNodeMonitorPeriodMilliseconds: (field) =>
      setFlag(CONTROLLER_MANAGER, 'node-monitor-period', field, `${field.value}ms`),
    kubeControllerManagerNodeMonitorGracePeriodMilliseconds: (field) =>
      setFlag(CONTROLLER_MANAGER, 'node-monitor-grace-period', field, `${field.value}ms`),
    etcdQuotaBackendSize(field) {
      if (!QUANTITY_PATTERN.test(String(field.value))) translation.addIssue(field, 'must be a quantity such as 8Gi');
      else setFlag('etcd', 'quota-backend-bytes', field, String(Math.round(parseQuantity(String(field.value)))));
    },
  };
  for (const [prefix, component] of Object.entries(COMPONENTS)) {
    handlers[`${prefix}Image`] = copyTo(component, 'image');
    handlers[`${prefix}Binary`] = (field) => {
      if (/^https?:/.test(String(field.value))) translation.rejectField(field, 'Download it, and specify its path');
      else copyTo(component, 'binary')(field);
    };
    handlers[`${prefix}Port`] = (field) => {
      copyTo(component, 'port')(field);
      // In kwok, the port is what enables Prometheus.
      if (component === 'prometheus') setEnabled(component, true, field);
    };
  }
  return handlers;
}
