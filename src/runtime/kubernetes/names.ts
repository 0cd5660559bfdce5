import { createHash } from 'node:crypto';

export const LABELS = {
  id: 'kubeling/cluster-id',
  name: 'kubeling/cluster',
  component: 'kubeling/component',
  ephemeral: 'kubeling/throwaway',
};

/** A StatefulSet's name and its revision hash must fit in one label value. */
const MAX_NAME_LENGTH = 52;

/** The prefix of every object name. It contains a random ID, so it never matches another client's object. */
export const getRootName = (id: string): string => `kubeling-${id}`;

export function getWorkloadName(id: string, component: string): string {
  const name = `${getRootName(id)}-${component}`;
  if (name.length <= MAX_NAME_LENGTH) return name;
  return name.slice(0, MAX_NAME_LENGTH - 8) + createHash('sha256').update(component).digest('hex').slice(0, 8);
}

/** The Service through which the user reaches a component. It cannot collide with a component's name. */
export const getPublicServiceName = (id: string, component: string): string =>
  getWorkloadName(id, component).replace(getRootName(id), `${getRootName(id)}x`);
