import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:https';
import { json } from 'node:stream/consumers';
import type { Backup } from './controller.ts';

const CERTIFICATE_DIRECTORY = '/tmp/k8s-webhook-server/serving-certs';
const MAX_RETENTION_DAYS = 365;

type BetaBackup = Omit<Backup, 'spec'> & { spec: { cron: string; keep: string } };

/** An AdmissionReview or a ConversionReview. */
interface Review {
  apiVersion: string;
  kind: string;
  request: { uid: string; object: Backup; desiredAPIVersion: string; objects: (Backup | BetaBackup)[] };
}

function validateBackup({ spec }: Backup): object {
  if (spec.retentionDays <= MAX_RETENTION_DAYS) return { allowed: true };
  return { allowed: false, status: { message: `retentionDays must be at most ${MAX_RETENTION_DAYS}` } };
}

function convertBackup(backup: Backup | BetaBackup, apiVersion: string): Backup | BetaBackup {
  const { spec } = backup;
  // Server-side apply also converts partial objects, to compare the fields that each version's clients own.
  if (backup.apiVersion === apiVersion || !spec) return { ...backup, apiVersion };
  return 'cron' in spec
    ? { ...backup, apiVersion, spec: { schedule: spec.cron, retentionDays: Number.parseInt(spec.keep, 10) } }
    : { ...backup, apiVersion, spec: { cron: spec.schedule, keep: `${spec.retentionDays}d` } };
}

function answerReview({ apiVersion, kind, request }: Review): object {
  const result =
    kind === 'AdmissionReview'
      ? validateBackup(request.object)
      : {
          result: { status: 'Success' },
          convertedObjects: request.objects.map((backup) => convertBackup(backup, request.desiredAPIVersion)),
        };
  return { apiVersion, kind, response: { uid: request.uid, ...result } };
}

export function createWebhookServer(): Server {
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(`${CERTIFICATE_DIRECTORY}/${name}`));
  return createServer({ cert, key }, async (request, response) => {
    try {
      const body = JSON.stringify(answerReview((await json(request)) as Review));
      response.setHeader('content-type', 'application/json').end(body);
    } catch (error) {
      // The apiserver may abort a request, which must not end the process.
      console.error(error);
      response.writeHead(500).end();
    }
  });
}
