import { type ApiClient, hasStatus } from '../../kube/api.ts';
import { CANARY_LABEL } from '../../webhook/canary.ts';
import type { AdmissionRequest } from '../../webhook/review.ts';
import type { Job, Task } from './api.ts';

/** Validates each task's template on the apiserver, with a dry-run create of a PodTemplate. */
export async function validatePodTemplates(
  api: ApiClient,
  tasks: Task[],
  { namespace, options }: AdmissionRequest<Job>,
): Promise<string[]> {
  const validateTemplate = async (template: Task['template']): Promise<string[]> => {
    const metadata = { name: 'kubeling-task', labels: { [CANARY_LABEL]: 'template' } };
    // Uses the field validation mode of the user's request.
    const query = { dryRun: 'All', fieldValidation: options?.fieldValidation };
    try {
      const object = { apiVersion: 'v1', kind: 'PodTemplate', metadata, template };
      await api.post(`/api/v1/namespaces/${namespace}/podtemplates`, object, { query });
      return [];
    } catch (error) {
      if (!hasStatus(error, 400, 422)) throw error;
      return (
        error.details?.causes?.map(({ field, message }) => `${field}: ${message}`) ?? [`template: ${error.message}`]
      );
    }
  };

  const results = new Map<string, Promise<string[]>>();
  const found = tasks.map(async ({ template = {} }, index) => {
    const key = JSON.stringify(template);
    const result = results.get(key) ?? validateTemplate(template);
    results.set(key, result);
    return (await result).map((issue) => `spec.tasks[${index}].${issue}`);
  });
  return (await Promise.all(found)).flat();
}
