import type { ControlPlane } from '../cluster/control-plane.ts';
import { sanitizeMessage } from '../support/errors.ts';
import { redactSecrets } from '../support/redact.ts';
import { getArtifactDirectory } from './diagnosis/artifact-directory.ts';
import { diagnoseCluster } from './diagnosis/diagnosis.ts';
import { Session } from './session.ts';

interface FailedRun {
  command: string[];
  headline: string;
  startTime: number;
  artifacts?: string;
}

/** Returns the report of a failed `kubeling run`, and saves its artifacts. */
export async function describeFailedRun(
  controlPlane: ControlPlane,
  { command, headline, startTime, artifacts }: FailedRun,
): Promise<string> {
  const session = new Session(controlPlane);
  session.startTime = startTime;
  const title = redactSecrets(command.join(' '));
  const directory = artifacts && getArtifactDirectory(artifacts, title, `${controlPlane.id}/${startTime}`);
  return `\n${sanitizeMessage(headline)}\n${await diagnoseCluster(session, directory)}`;
}
