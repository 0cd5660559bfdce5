import { expect, test } from 'vitest';
import { findMissingRequirements } from './node-requirements.ts';

const info = { CgroupDriver: 'systemd', CpuCfsQuota: true, MemoryLimit: true, PidsLimit: true };
const inotify = { max_user_instances: 128, max_user_watches: 8192 };

test("a distribution's default limits allow a few nodes", () => {
  expect(findMissingRequirements(info, 4, inotify)).toEqual([]);
});

test('each missing requirement is named with its fix', () => {
  expect(findMissingRequirements({ ...info, CpuCfsQuota: false }, 5, inotify)).toEqual([
    expect.stringMatching(/^cgroup delegation: .* controllers cpu\. .*Delegate=yes/),
    expect.stringContaining('sudo sysctl fs.inotify.max_user_instances=160'),
    expect.stringContaining('sudo sysctl fs.inotify.max_user_watches=10240'),
  ]);
});
