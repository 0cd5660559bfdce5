import { execa } from 'execa';
import { expect, test } from 'vitest';

test('a signal to this process alone is forwarded if its handler runs before that of an earlier group signal', async () => {
  const script = `
    import { forwardSignals } from ${JSON.stringify(new URL('forward-signals.ts', import.meta.url))};
    const stopForwarding = forwardSignals(console.log);
    process.once('SIGINT', stopForwarding);
    process.kill(0, 'SIGINT');
    process.emit('SIGTERM', 'SIGTERM');`;
  const { stdout } = await execa(process.execPath, ['--input-type=module', '-e', script], { detached: true });
  expect(stdout).toBe('SIGTERM');
});
