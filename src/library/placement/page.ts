// A self-contained page without scripts, which shows the nodes as a map.
import { Html, html } from '../../metrics/report/html.ts';
import { STYLE } from '../../metrics/report/style.ts';
import { escapeControlCharacters } from '../../support/escape.ts';
import {
  buildPlacementTables,
  formatSummary,
  formatUsage,
  getUsedFraction,
  listShownResources,
  NO_NAME,
  type ReportTable,
} from './tables.ts';
import type { NodePlacement, Placement } from './types.ts';

const POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";
/** Above this many nodes a tile has no room for a name. */
const MAX_LABELLED_NODES = 60;
const MAX_BAR_COUNT = 6;

const MAP_STYLE = `
.maps { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(380px, 100%), 1fr)); gap: 12px; margin-top: 10px }
.maps h4 { margin: 12px 0 6px; font-size: 12px; font-weight: 500; color: var(--soft) }
.nodes { display: grid; grid-template-columns: repeat(auto-fill, minmax(96px, 1fr)); gap: 6px; padding: 0; list-style: none }
.node { min-width: 0; padding: 4px 6px 6px; border: 1px solid var(--soft); border-radius: 6px; font-size: 11px }
.node span { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.node i { display: block; height: 6px; margin-top: 2px; background: linear-gradient(to right, var(--c) var(--used), var(--rule) 0) }
.dense .nodes { grid-template-columns: repeat(auto-fill, minmax(28px, 1fr)); gap: 3px }
.dense .node { padding: 0 2px 2px; border-radius: 3px }
.dense .node span { display: none }
.dense .node i { height: 4px }
.node.unused { border-color: var(--rule) }
.node.cordoned { border: 1px dashed var(--text); opacity: .6 }
.node.failed { border-color: var(--bad); background: color-mix(in srgb, var(--bad) 16%, var(--card)) }
.node.failed i { visibility: hidden }
.legend .node { padding: 0 6px; font-size: 12px }
.legend .node::before { display: none }
th, td, td:first-child { padding: 4px 14px 4px 0; text-align: left; vertical-align: top; white-space: normal; overflow-wrap: break-word; max-width: 60em }
.verdict { margin-top: 8px; font-size: 17px; font-weight: 600 }
`;

export const renderTable = ({ title, header, rows }: ReportTable): Html =>
  html`<h2>${title}</h2><div class="table"><table>
<thead><tr>${header.map((cell) => html`<th>${cell}</th>`)}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`)}</tbody></table></div>`;

function renderNode(node: NodePlacement, resources: string[]): Html {
  const lines = resources.map((resource) => `${resource}: ${formatUsage(node, resource)}`);
  const title = [`${node.name} (${node.state})`, `group: ${node.group ?? NO_NAME}`, ...lines].join('\n');
  const bars = resources.slice(0, MAX_BAR_COUNT).map((resource, index) => {
    const percent = Math.min(100, Math.round(100 * getUsedFraction(node, resource)));
    return !!node.allocatable[resource] && html`<i class="c${index}" style="--used:${percent}%"></i>`;
  });
  const state = node.state === 'ready' && !node.isInUse ? 'unused' : node.state;
  return html`<li class="node ${state}" title="${title}"><span>${node.name}</span>${bars}</li>`;
}

/** Renders placements side by side, each with its nodes by zone. */
export function renderMaps(maps: { title: string; placement: Placement }[]): Html {
  const resources = listShownResources(...maps.map(({ placement }) => placement));
  const isDense = maps.some(({ placement }) => placement.nodes.length > MAX_LABELLED_NODES);
  const figures = maps.map(({ title, placement }) => {
    const nodesByZone = Map.groupBy(placement.nodes, ({ zone = '' }) => zone);
    const zones = placement.zones.map((zone) => {
      const usage = `cpu ${formatUsage(zone, 'cpu')}, memory ${formatUsage(zone, 'memory')}`;
      return html`<h4>${zone.name ? `Zone ${zone.name}` : 'No zone'}: ${zone.readyNodeCount ? usage : 'no ready node'}</h4>
<ul class="nodes">${nodesByZone.get(zone.name)?.map((node) => renderNode(node, resources))}</ul>`;
    });
    return html`<figure><figcaption><h3>${title}</h3><p>${formatSummary(placement)}</p></figcaption>${zones}</figure>`;
  });
  return html`<h2>Node map</h2>
<ul class="legend">${resources.slice(0, MAX_BAR_COUNT).map((resource, index) => html`<li class="c${index}">${resource}</li>`)}
<li class="node ready">in use</li>${['unused', 'cordoned', 'failed'].map((state) => html`<li class="node ${state}">${state}</li>`)}</ul>
<div class="maps${isDense && ' dense'}">${figures}</div>`;
}

/** Bidirectional overrides in a name or a message would reorder the text around it, so they are escaped too. */
export const renderPage = (title: string, header: Html, sections: Html[]): string =>
  escapeControlCharacters(
    html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>${new Html(STYLE + MAP_STYLE)}</style>
</head>
<body>
<header><h1>${title}</h1>${header}</header>
<main>${sections}</main>
<footer>A bar shows requests against allocatable. Point at a node for its figures.</footer>
</body>
</html>
`.text,
  );

export const renderPlacementPage = (clusterName: string, placement: Placement): string =>
  renderPage(`Placement in ${clusterName}`, html`<p>${formatSummary(placement)}</p>`, [
    renderMaps([{ title: 'Nodes by zone', placement }]),
    ...buildPlacementTables(placement).reverse().map(renderTable),
  ]);
