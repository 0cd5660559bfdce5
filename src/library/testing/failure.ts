import type { Session } from '../session.ts';

/** Adds the cluster's diagnosis to an error's own text, where every reporter shows it. */
export async function appendDiagnosis(
  error: { message: string; stack?: string },
  session: Session,
  directory?: string,
): Promise<void> {
  const { diagnoseCluster } = await import('../diagnosis/diagnosis.ts');
  const message = `${error.message}\n\n${await diagnoseCluster(session, directory, error.message)}\n`;
  // Not assignments: some errors, such as that of an aborted signal, have a read-only message.
  Reflect.set(
    error,
    'stack',
    error.stack?.replace(error.message, () => message),
  );
  Reflect.set(error, 'message', message);
}
