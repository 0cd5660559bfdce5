// What an interface needs to describe its options. It is on the path of `--help`, so it loads no schema.
export { serveFlags } from '../admission/flags.ts';
export { DEFAULT_KUBE_VERSION, PRESETS, RUNTIMES, SOURCES } from '../config/choices.ts';
