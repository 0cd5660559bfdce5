import { join } from 'node:path';
import { exportLogs } from '../../cluster/logs.ts';
import { getComponentStatuses } from '../../cluster/status.ts';
import type { KubeList } from '../../kube/objects.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorMessage, sanitizeMessage } from '../../support/errors.ts';
import { writePrivateFile } from '../../support/files.ts';
import { redactSecrets } from '../../support/redact.ts';
import type { Session } from '../session.ts';
import { createArtifactDirectory } from './artifact-directory.ts';
import { formatMissingRules, readDeniedRequests } from './denied-requests.ts';
import { dumpObjects } from './object-dump.ts';
import { readRealPodLogs } from './pod-logs.ts';
import { formatSection, readWithTimeout } from './section.ts';
import { formatRecentEvents, formatUnreadyPods } from './symptoms.ts';

/**
 * Returns the report for a failed test, and saves the details in `directory` or in a temporary directory. It never
 * rejects: a part that cannot be read contains the error. Parts that `precedingText` contains are not repeated.
 */
export async function diagnoseCluster(session: Session, directory?: string, precedingText = ''): Promise<string> {
  const { controlPlane, startTime } = session;
  const listAll = (resource: string) =>
    readWithTimeout(async (signal) => {
      return (await (await controlPlane.getApiClient()).get<KubeList>(`/api/v1/${resource}`, { signal })).items;
    });
  const events = listAll('events');
  const [components, denials, recentEvents, pods, allEvents] = await Promise.all([
    formatSection('Components that are not running', async () =>
      (await getComponentStatuses(controlPlane)).filter(({ status }) => status !== 'running').map(({ name }) => name),
    ),
    formatSection('Requests that RBAC denied', async (signal) =>
      formatMissingRules(await readDeniedRequests(controlPlane, startTime, signal)),
    ),
    formatSection('Recent events', async () => formatRecentEvents(await events)),
    formatSection('Pods that are not ready', async () => formatUnreadyPods(await listAll('pods'))),
    formatSection('Events', async () => formatRecentEvents(await events, Number.POSITIVE_INFINITY)),
  ]);
  const report = [components, denials, recentEvents, pods, ...session.listOperators().map(String)].filter(Boolean);
  const texts = {
    'diagnosis.txt': report.join('\n'),
    'events.txt': allEvents || 'No events.',
    'denied-requests.txt': denials || 'RBAC denied no request of a service account.',
  };
  const location = await saveArtifacts(session, directory, texts).then(
    (path) => `Logs: ${path}`,
    (error) => `The logs could not be saved: ${getErrorMessage(error)}`,
  );
  return sanitizeMessage(
    [...report.filter((part) => !precedingText.includes(sanitizeMessage(part))), location].join('\n'),
  );
}

async function saveArtifacts(
  session: Session,
  path: string | undefined,
  texts: Record<string, string>,
): Promise<string> {
  const { controlPlane } = session;
  const directory = createArtifactDirectory(path);
  for (const [name, text] of Object.entries(texts))
    writePrivateFile(join(directory, name), `${sanitizeMessage(text)}\n`);
  for (const [index, operator] of session.listOperators().entries())
    writePrivateFile(join(directory, `spawned-${index + 1}.log`), redactSecrets(operator.output()));
  const objects = await readWithTimeout(async (signal) => dumpObjects(await controlPlane.getApiClient(), signal)).catch(
    (error) => `# The objects could not be read: ${JSON.stringify(sanitizeMessage(getErrorMessage(error)))}\n`,
  );
  writePrivateFile(join(directory, 'objects.yaml'), objects);
  const podLogs = await readRealPodLogs(controlPlane).catch(logIgnoredError('Listing the real pods'));
  for (const [name, text] of Object.entries(podLogs ?? {}))
    writePrivateFile(join(directory, name), redactSecrets(text));
  await exportLogs(controlPlane, directory);
  return directory;
}
