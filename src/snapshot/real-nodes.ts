import { getResourcePrefix } from '../etcd/keys.ts';
import type { EtcdEntry } from '../etcd/state.ts';
import { REAL_LABEL } from '../support/real-nodes.ts';
import type { SavedState } from './saved-state.ts';
import { hasLabel } from './stored-object.ts';

export const listRealNodeEntries = ({ entries }: SavedState): EtcdEntry[] =>
  [...entries].flatMap(([key, entry]) =>
    getResourcePrefix(key) === 'minions' && hasLabel(entry, REAL_LABEL) ? entry : [],
  );
