import { afterAll, expect, test } from 'vitest';
import { computePlacement } from '../../src/library/placement/compute.ts';
import { renderPlacementPage } from '../../src/library/placement/page.ts';
import { computeOutcome, summarizeRounds } from '../../src/library/what-if/outcome.ts';
import { renderWhatIfPage } from '../../src/library/what-if/report.ts';
import { launchBrowser } from '../support/browser.ts';
import { buildLargeDump, buildNode, buildPodSpec, buildWorkload } from '../support/dumps.ts';

const HOSTILE = `"'><img src=x onerror="alert(1)"></style></title><script>alert(2)</script>&amp;`;

const browser = await launchBrowser();
afterAll(() => browser.close());

function buildState(objects) {
  const { Node: nodes, Pod: pods, ...workloads } = Object.groupBy(objects, ({ kind }) => kind);
  return {
    nodes,
    pods,
    workloads: Object.values(workloads).flat(),
    schedulerNames: new Set(),
    claims: [],
    volumes: [],
  };
}

/** Loads the page, and returns it with every request, dialog and console message that it caused. */
async function openPage(content: string, width = 1280) {
  const page = await browser.newPage({ viewport: { width, height: 900 }, offline: true });
  const effects: string[] = [];
  for (const event of ['request', 'dialog', 'console', 'pageerror']) page.on(event, () => effects.push(event));
  await page.setContent(content);
  return { page, effects, hasOverflow: await page.evaluate('document.documentElement.scrollWidth > innerWidth') };
}

test('hostile names, labels and messages stay text', async () => {
  const node = buildNode(HOSTILE, HOSTILE, {
    labels: { 'kubeling/group': `${HOSTILE}\u202e` },
    resources: { [HOSTILE]: '2' },
  });
  const before = buildState([
    node,
    ...buildWorkload('Deployment', HOSTILE, [node], buildPodSpec({ cpu: '1', [HOSTILE]: '1' })),
  ]);
  const status = { phase: 'Pending', conditions: [{ type: 'PodScheduled', status: 'False', message: HOSTILE }] };
  const after = { ...before, pods: before.pods.map((pod) => ({ ...pod, spec: buildPodSpec({}), status })) };
  const placement = computePlacement(before);
  const outcome = computeOutcome({ state: before, placement }, after, {
    blockingBudgets: [],
    incompleteRollouts: [HOSTILE],
  });
  const report = {
    fits: false,
    description: HOSTILE,
    before: placement,
    scenarios: [summarizeRounds(HOSTILE, [outcome])],
  };
  for (const content of [renderPlacementPage(HOSTILE, placement), renderWhatIfPage(HOSTILE, report)]) {
    const { page, effects, hasOverflow } = await openPage(content, 400);
    expect(await page.locator('img, script').count()).toBe(0);
    expect(await page.title()).toContain(HOSTILE);
    const tile = page.locator('.maps .node').first();
    expect(await tile.textContent()).toBe(HOSTILE);
    expect(await tile.getAttribute('title')).toContain(`group: ${HOSTILE}\\u202e\ncpu: 1/4 (25%)`);
    expect(await page.locator('td').allTextContents()).toContain(`Deployment default/${HOSTILE}`);
    expect({ effects, hasOverflow }).toEqual({ effects: [], hasOverflow: false });
  }
});

test('1,000 nodes fit on one screen', async () => {
  const { page, effects, hasOverflow } = await openPage(
    renderPlacementPage('large', computePlacement(buildState(buildLargeDump(1000)))),
  );
  expect(await page.locator('header p').textContent()).toBe(
    'Nodes: 1000 of 1000 in use. Pods: 10000 placed, 0 Pending.',
  );
  const tiles = page.locator('.maps .node');
  expect(await tiles.count()).toBe(1000);
  expect((await tiles.last().boundingBox()).width).toBeGreaterThan(20);
  expect((await page.locator('.maps').boundingBox()).height).toBeLessThan(900);
  expect(await tiles.last().locator('i').first().getAttribute('style')).toBe('--used:50%');
  expect({ effects, hasOverflow }).toEqual({ effects: [], hasOverflow: false });
});
