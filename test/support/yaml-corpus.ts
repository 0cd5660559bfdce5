// Inputs for the differential test against kubectl.
import * as fc from 'fast-check';

/** Values of a top-level field. */
export const YAML_FORMS = [
  '1234567890123456789',
  '[-9223372036854775808, 9223372036854775807, 9223372036854775808, 0x7fffffffffffffff, 123456789012345678901234]',
  '[0644, 0o644, 0O7, 0x1F, 0b11, -0b11, 1_000, -017, 08, +1, 0, -0, 00, 0x, 0_x1, _1]',
  '[1e3, .5, -.5, 1., 1.10, 1E-7, 100m, 1.2.3, 1e999, 22:22, .5_0, ._5, 1_0.5, 1e]',
  '[yes, No, on, OFF, y, N, yEs, "yes", ~, Null, nULL, =, <<]',
  '[2024-01-02, 2024-01-02T03:04:05Z, 2024-01-02 03:04:05]',
  '[!!str 1, !!int "2", !!float 3, !!bool "yes", !!null "", !Ref 4, ! 5, !<tag:yaml.org,2002:int> "6"]',
  '!!binary aGVsbG8=',
  '!!binary |\n  aGVs\n  bG8=',
  '!!set {a, b}',
  '!!omap [a: 1, b: 2]',
  '{80: a, 0x10: b, on: c, no: d, 1.50: e, 1e6: f, 0.00001: g, 1234567890123456789: h}',
  '{label: first, label: last, __proto__: x, constructor: y}',
  '\n  base: &base {a: 1, b: 2}\n  before: {<<: *base, a: 3}\n  after: {a: 3, <<: *base}',
  '\n  x: &x {a: 1}\n  z: &z {a: 2, b: 2}\n  list: {<<: [*x, *z]}\n  twice: {<<: *x, <<: *z}\n  quoted: {"<<": *x}',
  '\n  a: &v 1\n  b: &w [*v]\n  c: &v 2\n  d: [*v, *w]',
  '\n  a: &k name\n  *k: 1',
  '[cat, -]',
  '[-, a:, b c:]',
  '{a:, b: -}',
  '"one"# comment',
  '[a]# comment',
  '[a,# comment\n  b]',
  '|# comment\n  text',
  '"it\\\'s"',
  '[\n  a,\nb\n]',
  '[one\ntwo, "three\n\nfour"]',
  '{\n\t"a": 1\n}',
  '\n  text: "one\n  two"\n  map: {\n  a: 1\n  }',
  '\n- a: [\n  1\n]\n  script: |\n    echo "unbalanced [\n  plain: it\'s\n    "still [ plain',
  '|\n  a\n  ---\n  b',
  '|+\n  a\n\n',
  '>-\n  a\n  b\n\n    c',
  '|2\n    indented',
  '"\\x41\\u00e9\\U0001F600\\e\\_\\\n  joined"',
  '\n  ? explicit\n  : value\n  empty:\n  list:\n  -\n  - - nested',
];

const PLAIN_TOKENS = [
  ...[
    'a',
    'b c',
    'y',
    'No',
    'on',
    '~',
    'null',
    '0',
    '-1',
    '017',
    '0x1f',
    '1_0',
    '1.50',
    '1e3',
    '.5',
    '1:30',
    '-',
    'a:',
  ],
  ...["it's", 'a"b', 'a#b', 'http://h:80/p', '1234567890123456789', '2024-01-02', 'é😀', '--flag=x', '!!str 1'],
];

/** Documents in mixed styles, with irregular white space. kubectl rejects some of them. */
export function createYamlArbitrary() {
  const gap = fc.constantFrom('', '', ' ', ' ', '\n', '\n ', '\n      ', '\n\t', ' # note\n', '# note\n  ');
  const quotedText = fc.array(fc.constantFrom('a', ' ', '#', ': ', '[', '\n', '\n    ', "''", '\\"', '\\n', '\\\\'), {
    maxLength: 4,
  });
  const scalar = fc.oneof(
    fc.constantFrom(...PLAIN_TOKENS),
    fc.tuple(fc.constantFrom('"', "'"), quotedText).map(([quote, parts]) => quote + parts.join('') + quote),
  );
  const key = fc.constantFrom('a', 'b', 'c', '"d"', 'on', '10', '1.0');
  const joinFlow = (open: string, close: string) => (entries: string[][]) =>
    open + entries.map((parts) => parts.join('')).join(',') + close;
  const createFlow = (depth: number) => {
    if (depth === 0) return scalar;
    const inner = createFlow(depth - 1);
    const entry = fc.oneof(
      { weight: 5, arbitrary: fc.tuple(gap, key, fc.constant(': '), inner, gap) },
      fc.constant(['<<: *shared']),
    );
    return fc.oneof(
      scalar,
      fc.array(fc.tuple(gap, inner, gap), { maxLength: 3 }).map(joinFlow('[', ']')),
      fc.array(entry, { maxLength: 3 }).map(joinFlow('{', '}')),
    );
  };
  const createBlock = (depth: number, indent: string) => {
    const inline = fc
      .tuple(createFlow(2), fc.constantFrom('', '', ' # note', '# note'))
      .map((parts) => ` ${parts.join('')}`);
    const lines = fc.array(fc.constantFrom('text', '', '  more', '"[', '# kept', 'a: b'), { maxLength: 3 });
    const blockScalar = fc
      .tuple(fc.constantFrom('|', '>', '|-', '>+', '|+'), lines)
      .map(([header, content]) => ` ${header}${content.map((line) => `\n${indent}${line}`).join('')}`);
    if (depth === 0) return fc.oneof(inline, blockScalar);
    const inner = createBlock(depth - 1, `${indent}  `);
    const createEntries = (prefix) =>
      fc
        .array(fc.tuple(prefix, inner), { minLength: 1, maxLength: 3 })
        .map((entries) => entries.map(([start, value]) => `\n${indent}${start}${value}`).join(''));
    return fc.oneof(inline, blockScalar, createEntries(fc.constant('-')), createEntries(key.map((name) => `${name}:`)));
  };
  return createBlock(2, '  ').map((value) => `${value.trimStart() === value ? ' ' : ''}${value}`);
}
