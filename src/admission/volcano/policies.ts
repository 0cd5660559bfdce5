import { formatSuggestion } from '../../support/suggest.ts';
import type { Policy } from './api.ts';
import { collectIssues, findDuplicates } from './issues.ts';

const EVENTS = ['*', 'PodFailed', 'PodEvicted', 'Unknown', 'TaskCompleted', 'TaskFailed', 'JobUpdated'];
const ACTIONS = ['AbortJob', 'RestartJob', 'RestartTask', 'TerminateJob', 'CompleteJob', 'ResumeJob'];

const getPolicyEvents = ({ event, events = [] }: Policy) => [...new Set(event ? [...events, event] : events)];

export function validatePolicies(policies: Policy[] = [], field: string): string[] {
  const events = policies.flatMap(getPolicyEvents);
  const exitCodes = policies.flatMap(({ exitCode }) => exitCode ?? []);
  return collectIssues(
    policies.flatMap((policy, index) => validatePolicy(policy, `${field}[${index}]`)),
    findDuplicates(events).map((event) => `${field} has the event ${event} in more than one policy`),
    findDuplicates(exitCodes).map((code) => `${field} has the exitCode ${code} in more than one policy`),
    events.includes('*') && events.some((event) => event !== '*') && `${field} may have no other event beside *`,
  );
}

function validatePolicy(policy: Policy, field: string): string[] {
  const { exitCode, action = '' } = policy;
  const events = getPolicyEvents(policy);
  if (!events.length === (exitCode === undefined)) return [`${field} needs either events or an exitCode`];
  return collectIssues(
    exitCode === 0 && `${field}.exitCode must not be 0`,
    events.map(
      (event) =>
        !EVENTS.includes(event) && `${field} cannot have the event ${event}. ${formatSuggestion(event, EVENTS)}`,
    ),
    events.length &&
      !ACTIONS.includes(action) &&
      `${field}.action cannot be "${action}". ${formatSuggestion(action, ACTIONS)}`,
  );
}
