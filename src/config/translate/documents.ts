import { dirname } from 'node:path';
import type { YamlDocument } from '../../yaml/document.ts';
import type { Layer } from '../layer.ts';
import { translateKindCluster } from './kind.ts';
import { translateKwokctlConfiguration } from './kwok.ts';
import { getChild, Translation, toSourceField } from './translation.ts';

const FORMATS = [
  { tool: 'kind', apiVersion: 'kind.x-k8s.io/v1alpha4', kind: 'Cluster', translate: translateKindCluster },
  {
    tool: 'kwok',
    apiVersion: 'config.kwok.x-k8s.io/v1alpha1',
    kind: 'KwokctlConfiguration',
    translate: translateKwokctlConfiguration,
  },
];

/** Translates the first kind or kwok config among the documents of `file`. Every other document is an issue. */
export function translateDocuments(documents: YamlDocument[], file: string): Omit<Layer, 'name' | 'directory'> {
  const translation = new Translation();
  let tool: string | undefined;
  for (const root of documents.map(toSourceField)) {
    const [apiVersion, kind] = [getChild(root, 'apiVersion'), getChild(root, 'kind')];
    // kwokctl accepts a config without an apiVersion.
    const format = FORMATS.find(
      (each) => (apiVersion.value ?? each.apiVersion) === each.apiVersion && each.kind === kind.value,
    );
    if (format && !tool) {
      tool = format.tool;
      format.translate(translation, root, dirname(file));
    } else {
      const supported = FORMATS.map((each) => `${each.kind} (${each.apiVersion})`).join(' or ');
      translation.addIssue(
        kind,
        `${kind.value} (${apiVersion.value}) has no equivalent in kubeling, which translates one ${supported}. Remove this document`,
      );
    }
  }
  return {
    value: translation.config,
    getLine: (path) => translation.getLine(path),
    translation: { tool: tool ?? '', issues: translation.issues },
  };
}
