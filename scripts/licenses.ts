import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LICENSE_FILE = /^(licen[cs]e|notice|copying)/i;

function formatLicense(packageDirectory: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(packageDirectory, 'package.json'), 'utf8'));
  const readText = (file: string) => readFileSync(join(packageDirectory, file), 'utf8').trim();
  const files = readdirSync(packageDirectory);
  const texts = files.filter((file) => LICENSE_FILE.test(file)).map(readText);
  // A package without a license file has the terms in the last section of its README.
  const readmeSection = texts.length ? [] : files.filter((file) => /^readme/i.test(file)).map(readText);
  const retention = [...texts, ...readmeSection.flatMap((text) => /^(#+ *)?licen[cs]e\b.*/ims.exec(text)?.[0] ?? [])];
  if (retention.length === 0) throw new Error(`The bundled package ${name} has no license text. Do not bundle it.`);
  return [`${name} ${version} (${license})`, ...retention].join('\n\n');
}

/** Returns the license texts of the packages that contain `inputFiles`. */
export function collectLicenses(inputFiles: string[]): string {
  const directories = new Set(inputFiles.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const sections = [...directories].sort().map(formatLicense);
  return `The files in this directory contain the following packages.\n\n${sections.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
