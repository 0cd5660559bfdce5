import manifest from '../../package.json' with { type: 'json' };

export const KUBELING_VERSION: string = manifest.version;
