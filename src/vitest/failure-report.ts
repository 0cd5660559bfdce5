import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type RunnerTestCase, recordArtifact, type TestArtifactBase } from 'vitest';
import type { Cluster } from '../library/cluster.ts';
import { getArtifactDirectory } from '../library/diagnosis/artifact-directory.ts';
import { appendDiagnosis } from '../library/testing/failure.ts';

declare module 'vitest' {
  interface TestArtifactRegistry {
    'kubeling:failure': TestArtifactBase & { type: 'kubeling:failure' };
  }
}

/** Adds the diagnosis to `error`. With `artifacts`, saves the details there and attaches them to the test. */
export async function reportFailure(
  error: { message: string; stack?: string },
  { session }: Cluster,
  task: RunnerTestCase,
  artifacts: string | undefined,
): Promise<void> {
  const attempt = [task.file.projectName, task.id, task.result?.retryCount, task.result?.repeatCount].join('/');
  const directory = artifacts && getArtifactDirectory(artifacts, task.fullName, attempt);
  await appendDiagnosis(error, session, directory);
  if (!directory || !existsSync(directory)) return;
  const attachments = readdirSync(directory).map((name) => ({
    path: join(directory, name),
    contentType: 'text/plain',
  }));
  await recordArtifact(task, { type: 'kubeling:failure', attachments });
}
