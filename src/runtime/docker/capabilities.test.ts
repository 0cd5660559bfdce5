import { expect, test } from 'vitest';
import { deriveCapabilities } from './capabilities.ts';

const linux = { platform: 'linux', uid: 1000, gid: 100 };

test.each([
  ['a Linux engine', {}, linux, '1000:100', 'gateway'],
  ['a Linux engine, for root', {}, { ...linux, uid: 0 }, '0:0', 'gateway'],
  ['a rootless engine', { SecurityOptions: ['name=seccomp,profile=builtin', 'name=rootless'] }, linux, '0:0', 'none'],
  ['Docker Desktop on Linux', { OperatingSystem: 'Docker Desktop' }, linux, '0:0', 'name'],
  ['Podman on macOS', { SecurityOptions: ['name=rootless'] }, { ...linux, platform: 'darwin' }, '0:0', 'name'],
  ['Windows', { SecurityOptions: null }, { platform: 'win32' }, '0:0', 'name'],
])('%s', (_, info, host, user, routeToHost) => {
  expect(deriveCapabilities(info, host)).toEqual({ user, routeToHost, remapsUsers: false });
});

test('an engine that shifts user ids is recognised', () => {
  expect(deriveCapabilities({ SecurityOptions: ['name=userns'] }, linux).remapsUsers).toBe(true);
});
