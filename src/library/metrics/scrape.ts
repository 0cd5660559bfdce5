import type { ControlPlane } from '../../cluster/control-plane.ts';
import { Metrics } from '../../metrics/metrics.ts';
import { isProcessIdentityMetric } from '../../metrics/names.ts';
import { parseMetrics } from '../../metrics/parse.ts';
import type { Scrapes } from '../../metrics/scrapes.ts';
import type { Endpoint } from '../../spec/component.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorMessage, KubelingError, UsageError } from '../../support/errors.ts';
import { runWithTimeout } from '../../support/wait.ts';

const TIMEOUT_SECONDS = 10;

export interface ScrapeOptions {
  /** Read only the families with these names. */
  wanted?: (family: string) => boolean;
  signal?: AbortSignal;
}

class ScrapeError extends KubelingError {
  /** A short description of the failure. */
  readonly problem: string;

  constructor(controlPlane: ControlPlane, component: string, problem: string, cause: unknown) {
    super(`Cannot read the metrics of ${component}: ${problem}.\n${formatScrapeAdvice(controlPlane, component)}`, {
      cause,
    });
    this.problem = problem;
  }
}

export const formatScrapeAdvice = ({ name }: ControlPlane, component: string): string =>
  `See "kubeling logs ${component} --name ${name}". "kubeling start cluster --name ${name}" starts whatever is down.`;

export const listComponentsWithMetrics = (controlPlane: ControlPlane): string[] =>
  controlPlane.specs.filter((spec) => spec.metrics).map(({ name }) => name);

export async function scrapeMetrics(
  controlPlane: ControlPlane,
  component: string,
  options: ScrapeOptions = {},
): Promise<Metrics> {
  const isSelected = options.wanted;
  const isParsed = isSelected && ((name: string) => isSelected(name) || isProcessIdentityMetric(name));
  const time = Date.now();
  const text = await fetchMetricsText(controlPlane, component, options.signal);
  try {
    return new Metrics(component, parseMetrics(text, isParsed), time, undefined, isSelected);
  } catch (cause) {
    throw new ScrapeError(controlPlane, component, getErrorMessage(cause), cause);
  }
}

/** Scrapes components concurrently. A failed scrape is reported per component, and does not affect the others. */
export async function scrapeComponents(
  controlPlane: ControlPlane,
  components: string[],
  options?: ScrapeOptions,
): Promise<Scrapes> {
  const scrapeOne = (component: string) =>
    scrapeMetrics(controlPlane, component, options).catch((error) => {
      if (error instanceof ScrapeError) return { component, problem: error.problem };
      throw error;
    });
  return Promise.all(components.map(scrapeOne));
}

/** Returns the unparsed response of a component's metrics endpoint. */
export async function fetchMetricsText(
  controlPlane: ControlPlane,
  component: string,
  signal?: AbortSignal,
): Promise<string> {
  const endpoint = getMetricsEndpoint(controlPlane, component);
  const createError = () => new Error(`no answer in ${TIMEOUT_SECONDS} s`);
  try {
    return await runWithTimeout({ timeoutMs: TIMEOUT_SECONDS * 1000, createError, signal }, async (signal) => {
      const client = await controlPlane.connect(component, endpoint);
      const headers = { accept: 'text/plain;version=0.0.4' };
      const { status, body } = await client.send('GET', endpoint.path, { headers, signal });
      if (status !== 200) throw new Error(`${endpoint.path} answered with HTTP status ${status}`);
      return body.toString();
    });
  } catch (cause) {
    signal?.throwIfAborted();
    // If the runtime does not respond either, the scrape's error is reported.
    const running = await controlPlane.runtime.listRunning().catch(logIgnoredError('Listing the components'));
    throw new ScrapeError(
      controlPlane,
      component,
      running && !running[component] ? 'not running' : getErrorMessage(cause),
      cause,
    );
  }
}

function getMetricsEndpoint(controlPlane: ControlPlane, component: string): Endpoint {
  const endpoint = controlPlane.getSpec(component).metrics;
  if (endpoint) return endpoint;
  throw new UsageError(
    `${component} has no metrics endpoint. These have one: ${listComponentsWithMetrics(controlPlane).join(', ')}.\n` +
      `For a component of your own, give its path in components.${component}.metrics.`,
  );
}

/** Returns the URL of the web UI and API of the cluster's Prometheus. */
export async function getPrometheusUrl(controlPlane: ControlPlane): Promise<string> {
  if (controlPlane.hasComponent('prometheus'))
    return (await controlPlane.getConnection('prometheus', { port: 'http' })).server;
  throw new UsageError(
    `The cluster ${controlPlane.name} has no Prometheus. Set prometheus.enabled, or pass --prometheus.`,
  );
}
