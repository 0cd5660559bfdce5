import type { Recording, RecordingEvent } from '../recording.ts';
import { formatDuration } from '../units.ts';
import { type Html, html } from './html.ts';

/** A suite that resets after each test would otherwise fill the page with marks. */
const MAX_MARKS = 200;
const MAX_LISTED = 10;

const TITLES: Record<RecordingEvent['type'], string> = {
  reset: 'Reset',
  restart: 'Restart',
  'node-failure': 'Node failure',
  'node-recovery': 'Node recovery',
};

const formatList = (items: string[]) =>
  items.slice(0, MAX_LISTED).join(', ') + (items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : '');

const formatEvent = ({ subject, at }: RecordingEvent) => `${subject ? `${subject} ` : ''}at ${formatDuration(at)}`;

/** The marks on a chart's time axis: at most one of each type in each of MAX_MARKS slots. */
export function renderEventMarks({ events, total }: Recording): Html[] {
  const getFraction = ({ at }: RecordingEvent) => Math.min(1, at / (total.seconds || 1));
  const slots = Map.groupBy(events, (event) => `${event.type} ${Math.round(getFraction(event) * MAX_MARKS)}`);
  return [...slots.values()].map((group) => {
    const first = group[0] as RecordingEvent;
    const title = `${TITLES[first.type]}: ${formatList(group.map(formatEvent))}`;
    return html`<mark class="${first.type}" style="left:${(getFraction(first) * 100).toFixed(1)}%" title="${title}"></mark>`;
  });
}

/** The legend of those marks, with their times. */
export const renderEventLegend = ({ events }: Recording): Html[] =>
  [...Map.groupBy(events, ({ type }) => type)].map(
    ([type, group]) =>
      html`<p class="events"><mark class="${type}"></mark> ${TITLES[type]}: ${formatList(group.map(formatEvent))}</p>`,
  );

export const renderOutages = ({ outages, total }: Recording): Html[] =>
  [...Map.groupBy(outages, ({ component }) => component)].map(([component, group]) => {
    const spans = group.map(
      ({ start, end }) => `from ${start ? formatDuration(start) : 'the start'} to ${formatDuration(end)}`,
    );
    return html`<p class="problem">${component} was down ${formatList(spans)}: ${total.components[component]?.problem}.</p>`;
  });
