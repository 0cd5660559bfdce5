// Separate from the schema, so that the CLI can print them without loading zod.
export const DEFAULT_KUBE_VERSION = '1.34.3';
export const RUNTIMES = ['binary', 'docker', 'kubernetes'] as const;
export const SOURCES = ['local', 'cache', 'conda', 'official'] as const;
export const PRESETS = ['fast', 'production', 'envtest'] as const;
