import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { logIgnoredError } from '../../support/debug.ts';
import { readJsonFile } from '../../support/files.ts';

/** The fields of the docker CLI's config.json that kubeling reads. */
export interface CliConfig {
  currentContext?: string;
  auths?: Record<string, { auth?: string; identitytoken?: string }>;
  credsStore?: string;
  credHelpers?: Record<string, string>;
}

export const getDockerConfigDirectory = (): string => resolve(process.env.DOCKER_CONFIG || join(homedir(), '.docker'));

export function readCliConfig(): CliConfig {
  try {
    return readJsonFile<CliConfig>(join(getDockerConfigDirectory(), 'config.json')) ?? {};
  } catch (error) {
    // The docker CLI also ignores a file that is empty, invalid or unreadable.
    logIgnoredError("Reading the docker CLI's config.json")(error);
    return {};
  }
}
