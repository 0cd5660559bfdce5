// The process that owns one ephemeral cluster. It starts during every create, so it imports little.
import { PoolDaemon } from './daemon.ts';
import { writePoolLog } from './log.ts';
import { type DaemonArguments, JsonLinesChannel } from './protocol.ts';

const daemonArguments: DaemonArguments = JSON.parse(process.argv[2] as string);
const daemon = new PoolDaemon(daemonArguments);
process.on('uncaughtException', (error) => writePoolLog(daemonArguments.name, `uncaught exception: ${error.stack}`));
for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP', 'uncaughtException']) process.on(event, () => daemon.shutDown());
void daemon.serveCreator(new JsonLinesChannel(process.stdin, process.stdout));
