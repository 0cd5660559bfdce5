import * as z from 'zod';

/** `NAMESPACE/NAME`, or a name in `default`. */
export const serviceAccountSchema = z
  .string()
  .regex(/^([a-z0-9][-a-z0-9]*\/)?[a-z0-9][-.a-z0-9]*$/, 'must be NAMESPACE/NAME, such as operators/widget-controller')
  .transform((text) => {
    const [name, namespace = 'default'] = text.split('/').reverse();
    return { namespace, name: name as string };
  });
