import { once } from 'node:events';
import type { ServeOptions } from '../../library/admission.ts';
import { serveFlags } from '../../library/choices.ts';
import { defineCommand, defineCommandGroup } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';

const EXAMPLE = '$0 admission serve --tls-cert-file tls.crt --tls-private-key-file tls.key --standalone';
const EXAMPLE_DESCRIPTION = "Check Volcano's objects on the current cluster";

const serve = defineCommand({
  command: 'serve',
  describe: "Serve Volcano's admission rules to a cluster, until interrupted",
  builder: (yargs) => yargs.options(serveFlags).example(EXAMPLE, EXAMPLE_DESCRIPTION),
  handler: async (flags) => {
    const { serveAdmission } = await import('../../library/admission.ts');
    const signal = getInterruptSignal();
    const server = await serveAdmission({ ...(flags as ServeOptions), signal });
    if (!signal.aborted) await once(signal, 'abort');
    await server.close();
  },
});

export const admissionCommand = defineCommandGroup('admission', 'Run the admission server by itself', (yargs) =>
  yargs.example(EXAMPLE, EXAMPLE_DESCRIPTION).command(serve).demandCommand(1, 'Add the word serve.'),
);
