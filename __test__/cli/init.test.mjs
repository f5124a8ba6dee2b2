import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { createPublicKey } from 'node:crypto'
import { existsSync, mkdirSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { assertExit } from '../emulator/kit.mjs'
import { runCli } from '../support/cli.mjs'
import { writeSharedKey } from '../support/kit-copies.mjs'
import { emulate } from '../support/setup.mjs'
import { assertRefused, folder, initialised } from './init-folder.mjs'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const SENSORS = ['--template', 'sensors']

const ndjson = (rows) => rows.map((row) => (typeof row === 'string' ? row : JSON.stringify(row))).join('\n')
const sampled = (t, rows, ...args) => initialised(t, ['--sample', '-', ...args], ndjson(rows))
const columnsOf = ({ read }) => /\n\(\n {2}(.*?)\n\)/s.exec(read('sql/03-table.sql'))[1].split(',\n  ')

test('the profile, the private key and the SQL agree on the user, the role and the key', async (t) => {
  const { read, json, cwd, init } = folder(t)
  const { stdout } = assertExit(await init(SENSORS), 0)
  const { user, role, private_key_file: keyFile } = json('profile.json')
  const publicKey = createPublicKey(read(keyFile)).export({ type: 'spki', format: 'der' }).toString('base64')
  assert.ok(read('sql/01-roles.sql').includes(`ALTER USER ${user} SET RSA_PUBLIC_KEY = '${publicKey}';`))
  assert.ok(read('sql/01-roles.sql').includes(`GRANT ROLE ${role} TO USER ${user};`))
  if (process.platform !== 'win32') assert.equal(statSync(join(cwd, keyFile)).mode & 0o777, 0o600)
  assert.ok(read('.gitignore').split('\n').includes(keyFile))
  assert.match(stdout, /Fill in <ORGANIZATION>-<ACCOUNT>/)

  const granted = json('sql/kit.json').grants.filter((grant) => grant.role === role)
  assert.deepEqual(
    granted.map(({ privilege, kind }) => `${privilege} ON ${kind}`),
    ['USAGE ON DATABASE', 'USAGE ON SCHEMA', 'INSERT ON TABLE', 'EVOLVE SCHEMA ON TABLE'],
  )
})

test('the manifest lists what the SQL creates, in order, each with its mark, and nothing that holds rows is replaced', async (t) => {
  const { contents, json } = await initialised(t, [...SENSORS, '--files', '--notify', 'ops@example.com'])
  const sql = Object.entries(contents())
    .filter(([name]) => name.endsWith('.sql'))
    .sort()
    .map(([, text]) => text)
    .join('')
  const expected = json('sql/kit.json').objects.map(({ kind, name }) =>
    ['VIEW', 'DYNAMIC TABLE', 'ALERT'].includes(kind)
      ? `CREATE OR REPLACE ${kind} ${name.join('.')}`
      : `CREATE ${kind} IF NOT EXISTS ${name.join('.')}`,
  )
  assert.deepEqual(sql.match(/^CREATE [^;\n]*/gm), expected)
  const mark = new RegExp(`^  COMMENT = '.*snowfeed-kit:\\w+:${json('sql/kit.json').id}:`, 'm')
  for (const statement of sql.match(/^CREATE [^;]*/gm)) assert.match(statement, mark)
  assert.doesNotMatch(sql, /^USE /m)
})

test("the sensors table has the example's columns", async (t) => {
  const names = columnsOf(await initialised(t, SENSORS)).map((column) => column.split(' ')[0])
  assert.deepEqual(names, Object.keys(sensorRows().next().value))
})

test('--account and --url each fill in the other', async (t) => {
  for (const [flag, value, account, url] of [
    ['--account', 'MyOrg-my_account', 'MyOrg-my_account', 'https://myorg-my-account.snowflakecomputing.com'],
    [
      '--url',
      'xy12345.us-east-1.snowflakecomputing.com/',
      'xy12345',
      'https://xy12345.us-east-1.snowflakecomputing.com',
    ],
  ]) {
    const { json, stdout } = await initialised(t, [...SENSORS, flag, value])
    assert.deepEqual([json('profile.json').account, json('profile.json').url], [account, url])
    assert.doesNotMatch(stdout, /Fill in/)
  }
})

test('wrong usage names the fix and writes nothing', async (t) => {
  for (const [args, message] of [
    [[], /--template sensors/],
    [['--template', 'other'], /sensors, clickstream/],
    [[...SENSORS, '--key', 'id'], /cannot be used with/],
    [[...SENSORS, '--account', 'myorg.myaccount'], /ORGANIZATION-ACCOUNT/],
    [[...SENSORS, '--url', 'https://app.snowflake.com/myorg/myaccount'], /account URL/],
    [[...SENSORS, '--table', `A.B.${'C'.repeat(256)}`], /longer than 255/],
    [[...SENSORS, '--table', 'snowflake.b.c'], /read-only/],
    [[...SENSORS, '--notify', 'nobody'], /email addresses/],
    [[...SENSORS, '--name', 'my kit'], /letters, digits and underscores/],
    [[...SENSORS, '--schema', 'A.B.C'], /DB\.SCHEMA/],
    [[...SENSORS, '--tables', 'tables.ts'], /cannot be used with/],
    [['--sample', '-', '--key', 'nope'], /These are: "id", "tags"/],
    [['--sample', '-', '--key', 'tags'], /strings or numbers/],
  ]) {
    await assertRefused(t, args, '{"id":1,"tags":[]}', 2, message)
  }
})

test('one file in the way stops everything, and so does a file where a folder belongs', async (t) => {
  for (const [name, args, message] of [
    ['producer.mjs', [], /producer\.mjs.*--force/],
    ['sql', ['--force'], /sql is not a folder/],
  ]) {
    const { write, init, contents } = folder(t)
    write(name, 'mine')
    const { code, stderr } = await init([...SENSORS, ...args])
    assert.equal(code, 1)
    assert.match(stderr, message)
    assert.deepEqual(contents(), { [name]: 'mine' })
  }
})

test("--force replaces the kit, but keeps the private key and the user's own files", async (t) => {
  const { init, read, write, cwd } = await initialised(t, SENSORS)
  const kept = () => ['producer_key.p8', 'producer_key.pub', '.gitignore', 'sql/07-mine.sql'].map(read)
  write('sql/07-mine.sql', 'SELECT 1;')
  const before = kept()
  assert.equal((await init(['--sample', '-', '--force'], '{"n":1}')).code, 0)
  assert.deepEqual(kept(), before)
  assert.match(read('sql/03-table.sql'), /STREAMING\.EVENTS/)
  assert.equal(existsSync(join(cwd, 'sql/04-analytics.sql')), false)
})

test('a .gitignore is appended to, and --dir is created', async (t) => {
  const { write, init, read } = folder(t)
  write('.gitignore', 'profile.json\r\ndist')
  await init(SENSORS)
  assert.equal(
    read('.gitignore'),
    'profile.json\r\ndist\r\nproducer_key.p8\r\nproducer_key.pub\r\nadmin.json\r\nemulator-profile.json\r\n',
  )
  assert.equal((await init([...SENSORS, '--dir', 'a b/c'])).code, 0)
  assert.match(read('a b/c/.gitignore'), /^producer_key\.p8$/m)
})

test('kits for similar table names share only the database and its schemas', async (t) => {
  const names = []
  for (const table of ['D.STREAMING."a b"', 'D.STREAMING."a-b"', 'D.STREAMING.A_B', 'D.ANALYTICS.A_B']) {
    const { objects } = (await initialised(t, [...SENSORS, '--table', table])).json('sql/kit.json')
    names.push(
      ...objects.filter(({ kind }) => kind !== 'DATABASE' && kind !== 'SCHEMA').map(({ name }) => name.join('.')),
    )
  }
  assert.equal(new Set(names).size, names.length)
})

test('a column gets the narrowest type that holds all of its values', async (t) => {
  const cases = {
    whole: ['1', '-2', 'NUMBER(38, 0)'],
    big: ['1', '9007199254740993', 'NUMBER(38, 0)'],
    huge: ['1', '9'.repeat(39), 'VARIANT'],
    round: ['1', '2.0', 'FLOAT'],
    exact: ['1.5', '0.1234567890123456789012', 'VARIANT'],
    big_and_fraction: ['9007199254740993', '0.5', 'VARIANT'],
    big_with_point: ['1.0', '9007199254740993.0', 'VARIANT'],
    day_first: ['"31/01/2026"', '"01/02/2026"', 'STRING'],
    digits: ['"007"', '"1e5"', 'STRING'],
    mixed: ['1', '"1"', 'VARIANT'],
    flag: ['null', 'true', 'BOOLEAN'],
    empty: ['null', 'null', 'VARIANT'],
    born: ['"2024-02-29"', '"2026-01-31"', 'DATE'],
    zoned: ['"2026-01-31T12:00:00.5Z"', '"2026-01-31T12:00:00+05:30"', 'TIMESTAMP_TZ'],
    wall: ['"2026-01-31 12:00:00"', '"2026-01-31T12:00"', 'TIMESTAMP_NTZ'],
    half_zoned: ['"2026-01-31T12:00:00Z"', '"2026-01-31T12:00:00"', 'STRING'],
    no_such_day: ['"2026-02-30"', '"2026-13-01"', 'STRING'],
    nested: ['{"a":"\\"1"}', '[-1e3]', 'VARIANT'],
  }
  const entries = Object.entries(cases)
  const project = await sampled(
    t,
    [0, 1].map((row) => `{${entries.map(([name, values]) => `"${name}":${values[row]}`)}}`),
  )
  assert.deepEqual(columnsOf(project), [
    ...entries.map(([name, [, , type]]) => `${name.toUpperCase()} ${type}`),
    'SNOWFEED_PROBE STRING',
  ])
  assert.deepEqual(
    project.read('tables.mjs').match(/(?<=^ {2}).*/gm),
    entries.map(([name, [, , type]]) => `${name}: '${type}',`),
  )
  assert.match(project.read('sql/03-table.sql'), /CLUSTER BY \(TO_DATE\(ZONED\)\)/)
  assert.match(project.stderr, /"mixed" has values of several types/)
  assert.match(project.stderr, /"day_first" looks like a date, but is STRING/)
})

test('without --key there is no deduplication, and init says why', async (t) => {
  const { json, stderr } = await sampled(t, [{ id: 'a', snowfeed_probe: 1 }])
  const { tables, objects } = json('sql/kit.json')
  const [{ key, probeRow }] = tables
  assert.equal(key, undefined)
  assert.deepEqual(
    objects.filter(({ kind }) => kind === 'DYNAMIC TABLE'),
    [],
  )
  assert.deepEqual(probeRow, { SNOWFEED_PROBE_: 'snowfeed-probe' })
  assert.match(stderr, /No deduplication.*only an event id tells.*--key/)
})

test('a key that is missing or reused in the sample gets a note, and no value is shown or written', async (t) => {
  const rows = [{ id: 'secret', n: 1 }, { n: 1, id: 'secret' }, { id: 'secret', n: 2 }, { n: 3 }]
  const { stdout, stderr, contents } = await sampled(t, rows, '--key', 'ID')
  assert.match(stderr, /"id" is missing or null in 1 row\./)
  assert.match(stderr, /"id" may not be an event id.* 1 such row\./)
  assert.doesNotMatch(stdout + stderr + JSON.stringify(contents()), /secret/)
})

test('fields that differ only in case share a column, unless one row has both', async (t) => {
  const project = await sampled(t, [{ userId: 'a' }, { USERID: 'b' }], '--key', 'userid')
  assert.deepEqual(columnsOf(project), ['USERID STRING'])
  assert.match(project.stderr, /"userId" and "USERID" share one column/)
  await assertRefused(
    t,
    ['--sample', '-'],
    '{"a":1}\n{"a":1,"A":2}',
    1,
    /:2: The fields "a" and "A" differ only in case/,
  )
})

const AWKWARD_KEY = 'id\n*/ DROP TABLE t; --\u2028'
const AWKWARD_NAMES = [
  AWKWARD_KEY,
  'order',
  'current_date',
  'a"b',
  "it's",
  'c:\\"',
  '1st',
  '温度',
  `\${x}\``,
  '__proto__',
]
const AWKWARD_ROW = Object.fromEntries(AWKWARD_NAMES.map((name) => [name, 'x']))
const AWKWARD_TABLE = `"my db"."select"."it's \\ ""v"""`

test('names are quoted in SQL, whatever they contain', async (t) => {
  const project = await sampled(t, [AWKWARD_ROW], '--key', AWKWARD_KEY, '--table', AWKWARD_TABLE)
  const names = [
    `"${AWKWARD_KEY}"`,
    '"ORDER"',
    '"current_date"',
    '"a""b"',
    `"it's"`,
    '"c:\\"""',
    '"1st"',
    '"温度"',
    `"${AWKWARD_NAMES[8]}"`,
    '__PROTO__',
  ]
  assert.deepEqual(
    columnsOf(project),
    names.map((name) => `${name} STRING`),
  )
  assert.match(project.read('sql/03-table.sql'), /^-- .*"id \*\/ DROP TABLE t; -- "\.$/m)
  assert.ok(project.read('sql/05-monitoring.sql').includes(`TABLE_NAME = 'it''s \\\\ "v"'`))
  assert.equal(project.json('sql/kit.json').tables[0].name.join('|'), `my db|select|it's \\ "v"`)
  assert.equal((await runCli(['deploy', '--dry-run'], { cwd: project.cwd })).code, 0)
})

test('a name that Snowflake forbids for a column goes into lower case', async (t) => {
  const names =
    'current_date current_role current_time current_timestamp current_user localtime localtimestamp constraint metadata$x'.split(
      ' ',
    )
  const project = await sampled(t, [
    Object.fromEntries(names.map((name, at) => [at % 2 ? name : name.toUpperCase(), true])),
  ])
  assert.deepEqual(
    columnsOf(project).slice(0, -1),
    names.map((name) => `"${name}" BOOLEAN`),
  )
})

test('a sample that cannot be used is refused with the line and the cause', async (t) => {
  for (const [input, message] of [
    ['', /no rows with fields/],
    ['{}\n{}', /no rows with fields/],
    ['{"a":1}\n{"a":secret}\n', /:2: This is not valid JSON/],
    ['{"":1}', /:1: .*name is empty/],
    [`{"${'a'.repeat(256)}":1}`, /longer than 255/],
    ['<rows/>', /XML/],
  ]) {
    const { stderr } = await assertRefused(t, ['--sample', '-'], input, 1, message)
    assert.doesNotMatch(stderr, /secret/)
  }
  await assertRefused(t, ['--sample', 'missing.ndjson'], '', 1, /missing\.ndjson: There is no such file/)
})

test('a sample gives the same table however it was saved', async (t) => {
  const rows = [{ é: 1.5, at: '2026-01-31T12:00:00Z' }, { é: 2 }]
  const expected = columnsOf(await sampled(t, rows))
  const pretty = `\ufeff${JSON.stringify(rows, null, 2).replaceAll('\n', '\r\n')}`
  for (const input of [Buffer.from(pretty, 'utf16le'), gzipSync(ndjson(rows))]) {
    assert.deepEqual(columnsOf(await initialised(t, ['--sample', '-'], input)), expected)
  }
})

test('each producer type-checks, and sends rows with the profile in SNOWFLAKE_PROFILE', async (t) => {
  const { cwd, write, init, json, read } = folder(t)
  const node = (args, env) => promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } })
  mkdirSync(join(cwd, 'node_modules'))
  symlinkSync(ROOT, join(cwd, 'node_modules/snowfeed'), 'junction')
  const emulator = await emulate(t)
  write('emulator.json', JSON.stringify(emulator.properties))
  const everyKind =
    '{"id":9007199254740993,"f":1.5,"b":true,"o":{},"a":[],"n":null,"d":"2026-01-31","z":"2026-01-31T12:00Z","l":"2026-01-31 12:00"}'
  const projects = {
    sensors: [SENSORS],
    clickstream: [['--template', 'clickstream']],
    segment: [['--template', 'segment']],
    kinds: [['--sample', '-', '--key', 'id'], everyKind],
    awkward: [['--sample', '-', '--key', AWKWARD_KEY, '--table', AWKWARD_TABLE], ndjson([AWKWARD_ROW])],
  }

  for (const [dir, [args, sample]] of Object.entries(projects)) {
    mkdirSync(join(cwd, dir))
    writeSharedKey(join(cwd, dir))
    await init([...args, '--dir', dir], sample)
    const { stdout } = await node([join(dir, 'producer.mjs')], { SNOWFLAKE_PROFILE: 'emulator.json' })
    assert.equal(stdout, '10 rows were acknowledged.\n')
    const [{ name }] = json(`${dir}/sql/kit.json`).tables
    const rows = emulator.rows(name.map((part) => `"${part.replaceAll('"', '""')}"`).join('.'))
    if (sample) assert.deepEqual(Object.keys(rows[0]), Object.keys(JSON.parse(sample)))
    assert.equal(new Set(rows.map((row) => Object.values(row)[0])).size, 10, 'each row has its own id')
  }

  write('sensors/typo.mjs', read('sensors/producer.mjs').replace('TEMPERATURE', 'TEMPERATUER'))
  const sources = [...Object.keys(projects).map((dir) => `${dir}/producer.mjs`), 'sensors/typo.mjs']
  const options = '--noEmit --allowJs --strict --skipLibCheck --module nodenext --target esnext --types node'.split(' ')
  const tsc = [
    join(ROOT, 'node_modules/typescript/bin/tsc'),
    ...options,
    '--typeRoots',
    join(ROOT, 'node_modules/@types'),
  ]
  const { stdout } = await node([...tsc, ...sources]).catch((error) => error)
  assert.match(stdout, /^sensors\/typo\.mjs.*TEMPERATUER.*\n$/)
})

test('--clickhouse names the columns as the rows do, and partitions and expires by event time', async (t) => {
  const rows = [{ userId: 1, 'a`b\\\n': { nested: null }, at: '2026-01-31T12:00:00Z' }, { USERID: 2 }]
  const sql = (await sampled(t, rows, '--clickhouse', '--ttl-days', '30')).read('clickhouse/01-table.sql')
  assert.deepEqual(sql.match(/(?<=^ {2}).*(?= CODEC)/gm), [
    '`userId` Nullable(Int128)',
    '`USERID` Nullable(Int128)',
    '`a\\`b\\\\\\x0a` Nullable(String)',
    "`at` Nullable(DateTime64(6, 'UTC'))",
  ])
  assert.match(sql, /^CREATE TABLE IF NOT EXISTS `EVENTS`$/m)
  assert.match(sql, /^PARTITION BY toYYYYMM\(`at`\)$.*^TTL .*`at`.* 30 DAY.*non_replicated_deduplication_window/ms)
})

test('without a time column, the ClickHouse table records arrival under a name that is free', async (t) => {
  const sql = (await sampled(t, [{ inserted_at: 1 }], '--clickhouse')).read('clickhouse/01-table.sql')
  assert.match(sql, /`inserted_at_` DateTime\('UTC'\) DEFAULT now\(\).*^ORDER BY `inserted_at_`$/ms)
  assert.doesNotMatch(sql, /^(PARTITION|TTL)/m)
})

test('a TTL or a file format that cannot apply is refused', async (t) => {
  await assertRefused(t, [...SENSORS, '--ttl-days', '7'], '', 2, /Add --clickhouse/)
  await assertRefused(t, [...SENSORS, '--clickhouse', '--ttl-days', '0'], '', 2, /whole number of days/)
  await assertRefused(t, [...SENSORS, '--files', 'xml'], '', 2, /ndjson, csv/)
})

test('--files sets the format, and lets the producer use the stage and the pipe', async (t) => {
  const { read, json, init } = await initialised(t, [...SENSORS, '--files'])
  assert.match(read('sql/07-files.sql'), /TYPE = JSON.*ON_ERROR = CONTINUE/s)
  assert.match(read('sql/07-files.sql'), /NULL_IF = \(\)/)
  const { role } = json('profile.json')
  const granted = json('sql/kit.json').grants.filter((grant) => grant.role === role)
  assert.deepEqual(
    granted.slice(4).map(({ privilege, kind }) => `${privilege} ON ${kind}`),
    ['READ ON STAGE', 'WRITE ON STAGE', 'OPERATE ON PIPE', 'MONITOR ON PIPE'],
  )
  await init([...SENSORS, '--force', '--files', 'csv'])
  assert.match(read('sql/07-files.sql'), /TYPE = CSV.*NULL_IF = \(\).*PARSE_HEADER = TRUE/s)
})
