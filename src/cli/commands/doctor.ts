import { runDoctorChecks } from '../../library/preflight.ts';
import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { createOptions, defineOutputOption, loadSettingsFromFlags } from '../options.ts';
import { formatTable } from '../table.ts';

export const doctorCommand = defineCommand({
  command: 'doctor',
  describe: 'Check that a cluster can be created on this machine, and say how to fix each problem',
  builder: (yargs) =>
    yargs
      .options({ ...createOptions, ...defineOutputOption(['table', 'json']) })
      .example('$0 doctor', 'For a cluster with the default settings')
      .example('$0 doctor --runtime docker', "For any of create's flags"),
  async handler(argv) {
    const findings = await runDoctorChecks(await loadSettingsFromFlags(argv), getInterruptSignal());
    const rows = findings.flatMap(({ check, status, detail }) =>
      detail.split('\n').map((line, index) => (index === 0 ? [check, status, line] : ['', '', line])),
    );
    console.log(
      argv.output === 'json' ? JSON.stringify(findings, null, 2) : formatTable(['CHECK', 'STATUS', 'DETAIL'], rows),
    );
    if (findings.some(({ status }) => status === 'fail')) process.exitCode = 1;
  },
});
