import { styleText } from 'node:util';
import type { TextStyler } from '../../library/metrics/show.ts';

const { stdout } = process;

export const applyStyle: TextStyler = (style, text) =>
  stdout.isTTY && stdout.hasColors() ? styleText(style, text) : text;

const HOME = '\x1b[H';
const CLEAR_LINE = '\x1b[2K';
const CLEAR_BELOW = '\x1b[J';
const PLAIN = '\x1b[0m';
const STYLES = '(?:\x1b\\[\\d+m)*';

/** Renders successive frames: in place on a terminal, and otherwise appended. */
export function createLiveScreen(): (frame: string) => void {
  if (!stdout.isTTY) return (frame) => stdout.write(`${frame}\n\n`);
  // The previous screen content moves to the scrollback buffer.
  stdout.write('\n'.repeat(stdout.rows));
  return (frame) => {
    const lines = fitToTerminal(frame.split('\n')).map((line) => `${CLEAR_LINE}${line}\n`);
    stdout.write(`${HOME}${lines.join('')}${CLEAR_BELOW}`);
  };
}

/** A frame that wraps or scrolls cannot be overwritten. A terminal of unknown size reports 0. */
function fitToTerminal(lines: string[]): string[] {
  const availableRows = (stdout.rows || Infinity) - 1;
  const overflowNotice = applyStyle('dim', `… and ${lines.length - availableRows + 1} more lines`);
  const shown = lines.length > availableRows ? [...lines.slice(0, availableRows - 1), overflowNotice] : lines;
  const tooWide = new RegExp(`^((?:${STYLES}[^\x1b]){${(stdout.columns || 1000) - 1}})(?:${STYLES}[^\x1b]){2}.*`, 'u');
  return shown.map((line) => line.replace(tooWide, `$1…${PLAIN}`));
}
