import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { createOwnerToken } from '../process/owner-token.ts';
import { computeMergeChanges, computeRemoveChanges } from './entry.ts';
import { readConnection } from './read.ts';
import { renderKubeconfig } from './render.ts';
import { KubeconfigText } from './text.ts';
import { chooseKubeconfig, mergeEntry, readCurrentContext, removeEntry } from './user-config.ts';

const access = (id: string) => ({
  name: `kubeling-${id}`,
  server: 'https://127.0.0.1:6443',
  ca: `ca of ${id}\n`,
  cert: 'cert\n',
  key: 'key\n',
});

const HAND_WRITTEN = `# Do not lose me.
apiVersion: v1
kind: Config
current-context: work   # the usual one
x-unknown: { keep: [1, 2.50, 0o7] }

clusters:
    # Production
    -   name: work
        cluster: &cluster
            server: 'https://work.example.com'  # behind the VPN
    -   name: twin
        cluster: { <<: *cluster, insecure-skip-tls-verify: yes }
    # More to come

contexts:
- {name: work, context: {cluster: work, user: work}}
users:
- name: work
  user:
    exec:
      command: sign-in
      args: ["--région", eu]
      env: null
      installHint: |
        Ask the
          platform team.

preferences: {}
`;

let directory: string;
let file: string;
const text = (path = file) => fs.readFileSync(path, 'utf8');
const names = (list: string, path = file) => (parse(text(path))[list] ?? []).map(({ name }: { name: string }) => name);
const create = (id: string, path = file) => mergeEntry(path, access(id), { makeCurrent: true });
const remove = (id: string) => removeEntry(`kubeling-${id}`, { file, ca: access(id).ca });
const edit = (from: string | RegExp, to: string) => fs.writeFileSync(file, text().replace(from, to));

function merged(before: string, id: string): string {
  const kubeconfig = new KubeconfigText(before, 'config');
  return kubeconfig.applyChanges(computeMergeChanges(kubeconfig.config, access(id), true));
}

function removed(before: string, id: string): string {
  const kubeconfig = new KubeconfigText(before, 'config');
  return kubeconfig.applyChanges(computeRemoveChanges(kubeconfig.config, access(id).name, access(id).ca));
}

beforeEach(() => {
  directory = fs.mkdtempSync(join(tmpdir(), 'kubeling kubeconfig-'));
  file = join(directory, 'config');
  fs.writeFileSync(file, HAND_WRITTEN);
  vi.stubEnv('KUBECONFIG', file);
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
  fs.rmSync(directory, { recursive: true });
});

describe('create and delete', () => {
  test.each(
    Object.entries({
      'comments, anchors, exec users and unknown fields': HAND_WRITTEN,
      CRLF: HAND_WRITTEN.replaceAll('\n', '\r\n'),
      'document markers': `---\n${HAND_WRITTEN}...\n`,
      JSON: JSON.stringify(parse(HAND_WRITTEN, { merge: true }), null, '\t'),
      'null lists': 'apiVersion: v1\nclusters: null # none\ncontexts: null\ncurrent-context: ""\nusers: null',
      'empty lists': 'clusters: []\ncontexts: [ ]\n"users": [\n  # none\n  ]\ncurrent-context: ""\n',
      'a quoted context': HAND_WRITTEN.replace(': work ', ': "work" '),
    }),
  )('leave every byte of a file with %s', async (_form, before) => {
    fs.writeFileSync(file, before);
    await create('a');
    expect(readConnection(file)).toEqual({
      server: 'https://127.0.0.1:6443',
      ca: 'ca of a\n',
      cert: 'cert\n',
      key: 'key\n',
    });
    if (before.startsWith('{')) expect(JSON.parse(text()).users).toHaveLength(2);
    await remove('a');
    expect(text()).toBe(before);
    expect(fs.readdirSync(directory)).toEqual(['config']);
  });

  test.each([
    '',
    '# Only a comment',
    '---\n',
    '{}',
    '{"clusters": null, "users":null}',
    'clusters:\ncontexts: ~\ncurrent-context:\nusers:',
    '  kind: Config\n  users:\n  -\n    name: u\n    user:\n      token:\n',
    'users:\n- name: u\n  user:\n    exec:\n      args: [\n        a,\n      ]\n',
    'users: [{name: u}, ]\ncurrent-context: null\n',
    '\uFEFFkind: Config\n',
  ])('work on %j', async (before) => {
    fs.writeFileSync(file, before);
    await create('a');
    expect(readConnection(file).ca).toBe('ca of a\n');
    await remove('a');
    expect(text()).not.toContain('kubeling');
    expect(parse(text()).users ?? []).toEqual(
      before.includes('name: u') ? [expect.objectContaining({ name: 'u' })] : [],
    );
  });

  test('keep any config in any style, whatever the order of the deletes', async () => {
    const name = fc.stringMatching(/^[a-z:@/ #'"-]{1,8}$/);
    const extra = fc.dictionary(name, fc.oneof(name, fc.constantFrom(null, 1, 'a\nb\n', [], {}, [{ a: [null] }])), {
      maxKeys: 2,
    });
    const list = fc.array(fc.record({ name, extra }), { minLength: 1, maxLength: 3 });
    const config = fc.record({ clusters: list, 'current-context': name, users: list, extra, contexts: list });
    const style = fc.record({
      indent: fc.integer({ min: 1, max: 4 }),
      indentSeq: fc.boolean(),
      collectionStyle: fc.constantFrom('any' as const, 'flow' as const),
      defaultStringType: fc.constantFrom('PLAIN' as const, 'QUOTE_DOUBLE' as const, 'QUOTE_SINGLE' as const),
      aliasDuplicateObjects: fc.constant(false),
    });
    const order = fc.shuffledSubarray(['a', 'b', 'c'], { minLength: 3 });
    const property = fc.property(config, style, order, (config, style, order) => {
      const before = stringify(config, style);
      const full = ['a', 'b', 'c'].reduce(merged, before);
      expect(parse(full)).toMatchObject({
        'current-context': 'kubeling-c',
        users: { length: config.users.length + 3 },
      });
      expect(parse(order.reduce(removed, full))).toEqual(parse(before));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('make a missing file and its directory, for their owner alone', async () => {
    const fresh = join(directory, '.kube', 'config');
    expect(await readCurrentContext(fresh)).toBeUndefined();
    await create('a', fresh);
    expect(await readCurrentContext(fresh)).toBe('kubeling-a');
    expect([fresh, join(directory, '.kube')].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  });

  test("keep a symlink, and its target's mode", async () => {
    const link = join(directory, 'link');
    fs.symlinkSync('config', link);
    fs.chmodSync(file, 0o640);
    const { ino } = fs.statSync(file);
    await create('a', link);
    expect(fs.readlinkSync(link)).toBe('config');
    expect(fs.statSync(file).mode & 0o777).toBe(0o640);
    expect(fs.statSync(file).ino).not.toBe(ino);
    fs.rmSync(file);
    await create('b', link);
    expect([fs.readlinkSync(link), names('users')]).toEqual(['config', ['kubeling-b']]);
  });

  test.each([
    ['clusters:\n- name: a\n token: s3cret\n', 'config:3: bad indentation'],
    ['users:\n- name: "s3cret\n- name: b\n', 'config:2: a quote on this line is never closed'],
    ['- s3cret\n', 'not a mapping'],
    ['clusters: s3cret\n', '`clusters` is not a list'],
    ['x: &list [{name: s3cret}]\nusers: *list\n', 'YAML aliases'],
  ])('leave %j unchanged, and report the reason without quoting it', async (before, why) => {
    fs.writeFileSync(file, before);
    const { message } = await create('a').catch((error) => error);
    expect(message).toContain(why);
    expect(message).not.toContain('s3cret');
    await remove('a');
    expect([text(), fs.readdirSync(directory)]).toEqual([before, ['config']]);
  });

  test('report early that a file cannot be written', async () => {
    await expect(readCurrentContext(join(file, 'config'))).rejects.toThrow(`Cannot write ${file}`);
  });
});

describe('the current context', () => {
  test("reverts through the remaining clusters to the user's context", async () => {
    for (const id of 'abc') await create(id);
    await remove('b');
    expect(await readCurrentContext(file)).toBe('kubeling-c');
    await remove('c');
    expect(await readCurrentContext(file)).toBe('kubeling-a');
    await remove('a');
    expect(text()).toBe(HAND_WRITTEN);
  });

  test('is kept if the user has changed it', async () => {
    await create('a');
    edit('current-context: kubeling-a', 'current-context: twin');
    await remove('a');
    expect([await readCurrentContext(file), names('contexts')]).toEqual(['twin', ['work']]);
  });

  test('returns after a name was merged twice', async () => {
    for (const id of 'aaba') await create(id);
    expect(names('clusters')).toEqual(['work', 'twin', 'kubeling-b', 'kubeling-a']);
    for (const id of 'ab') await remove(id);
    expect(text()).toBe(HAND_WRITTEN);
  });

  test("and the user's namespace survive certificate renewal", async () => {
    await create('a');
    edit('user: kubeling-a', 'user: kubeling-a\n    namespace: mine');
    await create('b');
    await mergeEntry(file, { ...access('a'), cert: 'renewed' }, { makeCurrent: false });
    await remove('b');
    expect(readConnection(file).cert).toBe('renewed');
    expect(text()).toContain('namespace: mine');
  });
});

test.each(['---\n# comment\n---\n', '{}\n---\n'])('an empty first document %j is rejected', async (prefix) => {
  fs.writeFileSync(file, prefix + HAND_WRITTEN);
  await expect(create('a')).rejects.toThrow('first YAML document is empty');
  expect(text()).toBe(prefix + HAND_WRITTEN);
});

describe('an entry with the same name and another CA', () => {
  const mergeOther = (directory?: string, makeCurrent = true) =>
    mergeEntry(file, { ...access('a'), ca: 'other', directory }, { makeCurrent });

  test.each([true, false])('is not replaced by create (directory recorded: %s)', async (isRecorded) => {
    await mergeOther(isRecorded ? directory : undefined);
    const expected = text();
    await expect(create('a')).rejects.toThrow('belongs to another cluster');
    expect(text()).toBe(expected);
  });

  test('is not replaced by a certificate renewal', async () => {
    await create('a');
    const expected = text();
    await mergeOther(directory, false);
    expect(text()).toBe(expected);
  });

  test('is replaced once its directory no longer exists', async () => {
    await mergeOther(join(directory, 'deleted'));
    await create('a');
    expect(readConnection(file).ca).toBe('ca of a\n');
  });
});

test("another cluster's entry of the same name is not removed", async () => {
  await mergeEntry(file, { ...access('a'), ca: 'another' }, { makeCurrent: true });
  await remove('a');
  expect(names('users')).toContain('kubeling-a');
});

test('of a list, the file that kubectl would write is chosen, and the entry is found in any file', async () => {
  const [absent, broken, last] = ['absent', 'broken', 'last'].map((name) => join(directory, name));
  const list = (...files: string[]) => vi.stubEnv('KUBECONFIG', files.join(delimiter));
  list(absent, last, '');
  expect(chooseKubeconfig()).toBe(last);
  fs.writeFileSync(broken, '[');
  list('', absent, file, broken, directory, last);
  expect([chooseKubeconfig(), chooseKubeconfig(absent)]).toEqual([file, absent]);

  await create('a');
  fs.renameSync(file, last);
  await remove('a');
  expect(text(last)).toBe(HAND_WRITTEN);
  expect(fs.readdirSync(directory)).toEqual(['broken', 'last']);

  list('');
  vi.stubEnv('HOME', directory);
  expect(chooseKubeconfig()).toBe(join(directory, '.kube', 'config'));
});

describe("kubectl's lock", () => {
  test('is waited for, and no entry is lost', async () => {
    fs.writeFileSync(`${file}.lock`, '');
    const creating = Promise.all([...'abcd'].map((id) => create(id)));
    await new Promise((resolve) => setTimeout(resolve, 30));
    expect(text()).toBe(HAND_WRITTEN);
    edit('name: twin', 'name: renamed');
    fs.rmSync(`${file}.lock`);
    await creating;
    expect(names('clusters').sort()).toEqual([...[...'abcd'].map((id) => `kubeling-${id}`), 'renamed', 'work']);
  });

  test.each([
    ["a stranger's", () => fs.writeFileSync(`${file}.lock`, '')],
    ["a living kubeling's", () => fs.symlinkSync(createOwnerToken(), `${file}.lock`)],
    ["another machine's", () => fs.symlinkSync('kubeling_elsewhere_1_0', `${file}.lock`)],
  ])('is named and left when it is %s', async (_whose, hold) => {
    hold();
    vi.useFakeTimers({ toFake: ['Date'] });
    const creating = create('a');
    vi.setSystemTime(Date.now() + 6000);
    await expect(creating).rejects.toThrow(`the lock ${file}.lock`);
    expect([text(), fs.readdirSync(directory)]).toEqual([HAND_WRITTEN, ['config', 'config.lock']]);
  });

  test('is taken over from a kubeling that was killed, whose temporary file is removed', async () => {
    const dead = createOwnerToken().replace(`_${process.pid}_`, `_${spawnSync('true').pid}_`);
    for (const lock of ['lock', 'lock.takeover']) fs.symlinkSync(dead, `${file}.${lock}`);
    fs.writeFileSync(`${file}.kubeling-new`, 'half');
    await create('a');
    expect([await readCurrentContext(file), fs.readdirSync(directory)]).toEqual(['kubeling-a', ['config']]);
  });
});

describe('readConnection', () => {
  test('reads what is rendered', () => {
    fs.writeFileSync(file, renderKubeconfig({ name: 'n', server: 'https://s', ca: 'ca', token: 't', namespace: 'ns' }));
    expect(readConnection(file)).toEqual({ server: 'https://s', ca: 'ca', token: 't' });
    expect(parse(text()).contexts[0].context.namespace).toBe('ns');
  });

  test('reads files relative to the kubeconfig, and rejects a plugin', () => {
    expect(() => readConnection(file)).toThrow('authenticates with a plugin');
    fs.writeFileSync(join(directory, 'token'), 'secret\n');
    edit(/^ {4}exec:/m, '    tokenFile: token\n    unused:');
    expect(readConnection(file)).toEqual({ server: 'https://work.example.com', token: 'secret' });
  });
});

test.each([
  ['UTF-8 with a byte-order mark', (text: string) => Buffer.from(`\uFEFF${text}`)],
  ['UTF-16LE', (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['UTF-16BE', (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
])('create and delete preserve every byte of %s in syntax that only kubectl accepts', async (_name, encode) => {
  const before = encode(`current-context: "café"# mine
users:
- name: a
  user:
    exec: { args: [cat, -, "it\\'s
long"
]}
clusters: [
{name: a}
]
contexts:
- name: café
`);
  fs.writeFileSync(file, before);
  await mergeEntry(file, access('a'), { makeCurrent: true });
  expect(await readCurrentContext(file)).toBe(access('a').name);
  await removeEntry(access('a').name, { file });
  expect(fs.readFileSync(file)).toEqual(before);
});
