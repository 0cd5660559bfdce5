import { once } from 'node:events';
import { createServer } from 'node:http';
import { parseArgs } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { startController } from './controller.ts';
import { acquireLeadership } from './leader-election.ts';
import { createWebhookServer } from './webhooks.ts';

const { values: flags } = parseArgs({
  options: {
    'leader-elect': { type: 'boolean' },
    'health-probe-bind-address': { type: 'string', default: ':8081' },
  },
});

const config = new KubeConfig();
config.loadFromCluster();

// Every replica serves the webhooks, and only the leader reconciles.
await once(createWebhookServer().listen(9443), 'listening');
createServer((_request, response) => response.end('ok')).listen(flags['health-probe-bind-address'].split(':').at(-1));
if (flags['leader-elect']) await acquireLeadership(config, 'backup-operator');
await startController(config);
console.log('watching backups');
