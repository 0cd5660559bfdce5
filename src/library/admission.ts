export type { ServeOptions } from '../admission/options.ts';
export { serveAdmission } from '../admission/serve.ts';
