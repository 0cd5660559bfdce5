// Replaces string-width in the bundled yargs, which lays out its help text on every run. string-width loads Unicode's
// segmentation rules, which takes longer than the rest of a quick command, and the help text is ASCII.
import { stripVTControlCharacters } from 'node:util';

export default function getStringWidth(text: string): number {
  return stripVTControlCharacters(text).length;
}
