const LIGHT = ['#2563eb', '#e8710a', '#12936b', '#8b5cf6', '#0e9bb5', '#c2378f', '#dc2626', '#8a94a3'];
const DARK = ['#6ea3ff', '#ffa14d', '#3ecf9b', '#b197fc', '#45c9e0', '#f07cc2', '#ff6b6b', '#7d8796'];

const renderColorRules = (palette: string[]) =>
  palette.map((color, index) => `.c${index} { --c: ${color} }`).join('\n');

export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #18202b; --soft: #5d6878; --rule: #e3e6eb; --bad: #c62222 }
${renderColorRules(LIGHT)}
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1319; --card: #181e27; --text: #e7ebf1; --soft: #98a3b3; --rule: #2a323e; --bad: #ff8080 }
  ${renderColorRules(DARK)}
}
* { box-sizing: border-box; margin: 0 }
body { max-width: 1440px; margin: auto; padding: clamp(16px, 3vw, 36px); background: var(--page); color: var(--text);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { font-size: 24px; letter-spacing: -.01em }
h2 { margin: 28px 0 10px; font-size: 17px }
h3 { font-size: 14px }
header p, figcaption p, footer, dt, dd small { color: var(--soft) }
header p { margin-top: 4px }
code { color: var(--text); font: 13px ui-monospace, monospace }
footer { margin-top: 28px; font-size: 12px }
.problem, header .problem { color: var(--bad) }

figure, dl div, .table { min-width: 0; padding: 14px 16px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card); break-inside: avoid }
dl, .cards { display: grid; gap: 12px }
dl { grid-template-columns: repeat(2, 1fr); margin-top: 20px }
@media (min-width: 620px) { dl { grid-template-columns: repeat(3, 1fr) } }
@media (min-width: 1100px) { dl { grid-template-columns: repeat(6, 1fr) } }
@media (min-width: 760px) { .cards { grid-template-columns: 1fr 1fr } .cards > :nth-child(3):last-child { grid-column: span 2 } }
@media (min-width: 1100px) {
  .cards:has(> :nth-child(3):last-child) { grid-template-columns: repeat(3, 1fr) }
  .cards > :nth-child(3):last-child { grid-column: auto }
}
dt, dd small, figcaption p { font-size: 12px }
dd b { display: block; font-size: 24px; font-weight: 600; line-height: 1.3 }

.plot { position: relative; height: 160px; margin: 20px 8px 30px 56px; color: var(--soft); font-size: 11px; touch-action: pan-y }
.plot > *, .plot span { position: absolute; white-space: nowrap; font-style: normal; text-decoration: none }
.plot i { width: 100%; border-top: 1px solid var(--rule) }
.plot i span { right: calc(100% + 8px); translate: 0 -55% }
.plot u { top: calc(100% + 6px); translate: -50% }
.plot svg { width: 100%; height: 100%; overflow: visible }
.plot path { fill: none; stroke: var(--c); stroke-width: 1.75; stroke-linejoin: round; stroke-linecap: round;
  vector-effect: non-scaling-stroke }
.stack path { fill: color-mix(in srgb, var(--c) 78%, var(--card)); stroke: none }
mark { background: none; border-left: 2px dotted var(--soft) }
mark.restart { border-left: 2px dashed var(--text) }
mark.node-failure { border-left: 2px solid var(--bad) }
mark.node-recovery { border-left: 2px dotted var(--bad) }
.plot mark { z-index: 1; width: 6px; height: calc(100% + 5px); opacity: .6 }
.events mark { margin-right: 4px }
.empty { inset: 0; display: grid; place-content: center; font-size: 13px }
.pointing .plot::after { content: ""; position: absolute; inset: 0 auto 0 var(--at); border-left: 1px solid var(--soft) }

.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; padding: 0; list-style: none; font-size: 12px }
.legend li::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px; border-radius: 2px; background: var(--c) }
.legend b { display: inline-block; min-width: 3.4em; font-weight: 600; white-space: nowrap }
.basis { width: 100%; color: var(--soft) }
.legend .basis::before { display: none }
.legend .basis b { font-weight: 400 }
.legend span { color: var(--soft) }

.table { overflow-x: auto }
@media (max-width: 1199px) { .table { grid-column: 1 / -1 } }
table { width: 100%; border-collapse: collapse; white-space: nowrap; font-size: 13px }
th, td { padding: 4px 0 4px 14px; text-align: right }
tr > :first-child { padding-left: 0; text-align: left }
td:first-child { min-width: 5em; white-space: normal }
thead th { border-bottom: 1px solid var(--rule); color: var(--soft); font-weight: 500 }
.total td { border-top: 1px solid var(--rule); font-weight: 600 }
`;
