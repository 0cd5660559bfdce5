// Derives the types of Kubernetes objects, as the apiserver serializes them, from the models of @kubernetes/client-node.
// That package is too large to install with kubeling, and its models describe deserialized objects.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const MODELS_DIRECTORY = 'node_modules/@kubernetes/client-node/dist/gen/models';

/** The models of generally available API versions. */
const MODEL_FILE = /^\w*V[12](?!alpha|beta)[A-Z]\w*\.d\.ts$/;

function convertModel(file: string): string {
  const source = readFileSync(join(MODELS_DIRECTORY, file), 'utf8');
  const declaration = source.slice(source.indexOf('export declare class'), source.indexOf('    static readonly'));
  return `${declaration}}\n`
    .replace('export declare class', 'export interface')
    .replace(/^( +)'_(\w+)'/gm, "$1'$2'")
    .replace(/: (Date|V1MicroTime);/g, ': string;')
    .replace(/: IntOrString;/g, ': number | string;');
}

export const generateKubernetesTypes = (): string =>
  readdirSync(MODELS_DIRECTORY)
    .filter((file) => MODEL_FILE.test(file))
    .map(convertModel)
    .join('');
