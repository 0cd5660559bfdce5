import { expect } from 'vitest';

export const POLL_OPTIONS = { timeout: 90_000 };

export const pollUntil = <T>(check: () => T | Promise<T>) => expect.poll(check, { ...POLL_OPTIONS, interval: 50 });

export const findCondition = (object, type: string) => object.status?.conditions?.find((each) => each.type === type);

export const isReady = (object): boolean => findCondition(object, 'Ready')?.status === 'True';

export const getNodeAddress = (node, type: string): string =>
  node.status.addresses.find((each) => each.type === type).address;

export const listWarnings = async (cluster, name: string): Promise<string[]> =>
  (await cluster.list('events', { fieldSelector: `involvedObject.name=${name},type=Warning` })).map(
    ({ reason, message }) => `${reason}: ${message}`,
  );
