import assert from 'node:assert/strict'
import { generateKeyPairSync } from 'node:crypto'
import { existsSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { copyKit } from '../support/kit-copies.mjs'
import { moduleOf, ORDERS, withColumns } from '../support/kit-tables.mjs'
import { folder, initialised } from './init-folder.mjs'

const WIDER = withColumns(ORDERS, { NOTE: 'TEXT' })
const KEY_FILES = ['producer_key.p8', 'producer_key.pub']

async function started(t, ...args) {
  const project = folder(t)
  await copyKit(project.cwd, ['--tables', 'tables.ts', ...args], { 'tables.ts': moduleOf([ORDERS]) })
  return {
    ...project,
    again: async (code, ...args) => assertExit(await project.init(args), code),
    declare: (...tables) => project.write('tables.ts', moduleOf(tables)),
    edit: (name, from, to) => project.write(name, project.read(name).replaceAll(from, to)),
    remove: (...names) => names.map((name) => rmSync(join(project.cwd, name))),
  }
}

test("init again keeps the key, the profile, the user's files, the names and the options", async (t) => {
  const { again, declare, write, read, json, edit } = await started(
    t,
    '--notify',
    'ops@example.com',
    '--account',
    'o-a',
  )
  edit('profile.json', '"user"', '"application": "mine", "user"')
  for (const name of ['sql/10-mine.sql', 'sql/07-files.sql']) write(name, 'SELECT 1;')
  const kept = () =>
    [...KEY_FILES, 'profile.json', 'sql/01-roles.sql', 'sql/06-alert.sql', 'sql/10-mine.sql', 'sql/07-files.sql'].map(
      read,
    )
  const before = kept()

  declare({ ...ORDERS, name: 'ANOTHER.FIRST.TABLE_' }, WIDER)
  await again(0, '--tables', 'tables.ts')
  assert.deepEqual(kept(), before)
  assert.match(read('sql/03-table.sql'), /NOTE TEXT.*ANOTHER\.FIRST/s)
  assert.match((await again(0)).stdout, /is up to date/)
  await again(0, '--force')
  assert.deepEqual(kept(), before)

  await again(0, '--account', 'o-b')
  assert.deepEqual(json('profile.json'), {
    ...JSON.parse(before[2]),
    account: 'o-b',
    url: 'https://o-b.snowflakecomputing.com',
  })
})

test('an edited file of the kit is kept, and stops init once it would have to change', async (t) => {
  const { again, declare, edit, read, contents } = await started(t)
  edit('sql/06-alert.sql', '5 MINUTE', '30 MINUTE')
  edit('sql/03-table.sql', '\n', '\r\n')
  declare(WIDER)
  assert.match((await again(0)).stderr, /06-alert\.sql keeps your edits/)
  assert.match(read('sql/06-alert.sql'), /30 MINUTE/)
  assert.match(read('sql/03-table.sql'), /NOTE TEXT/)

  const before = contents()
  assert.match(
    (await again(1, '--notify', 'ops@example.com')).stderr,
    /may hold your edits: sql.06-alert\.sql\. Add --force/,
  )
  assert.deepEqual(contents(), before)
  await again(0, '--notify', 'ops@example.com', '--force')
  assert.match(read('sql/06-alert.sql'), /'5 MINUTE'.*SEND_EMAIL/s)
})

test('a clone without the key files keeps the public key, and only deleting the private one with --force changes it', async (t) => {
  const { again, read, write, remove, cwd } = await started(t)
  const [roles, publicKey] = ['sql/01-roles.sql', 'producer_key.pub'].map(read)
  remove(...KEY_FILES, 'profile.json')
  for (const args of [[], ['--force']]) {
    assert.match((await again(0, ...args)).stderr, /keeps its public key/)
    assert.deepEqual([read('sql/01-roles.sql'), existsSync(join(cwd, 'producer_key.p8'))], [roles, false])
  }
  write('producer_key.pub', publicKey)
  assert.match((await again(0, '--force')).stderr, /has a new key/)
  assert.notEqual(read('sql/01-roles.sql'), roles)
})

test('the settings in kit.json reach the SQL, and a wrong one is named', async (t) => {
  const { again, edit, read, cwd } = await started(t, '--files', '--clickhouse')
  edit('sql/kit.json', '"targetLagMinutes": 15', '"targetLagMinutes": 60')
  edit('sql/kit.json', '"staleAfterMinutes": 5', '"staleAfterMinutes": 120')
  edit('sql/kit.json', '"files": "ndjson",', '')
  edit('sql/kit.json', '"clickhouse": true', '"clickhouse": false')
  assert.match((await again(0)).stderr, /PIPE \S+ is no longer in the kit.*DROP PIPE IF EXISTS/)
  assert.match(read('sql/04-analytics.sql'), /TARGET_LAG = '60 minutes'/)
  assert.match(read('sql/05-monitoring.sql'), /120 AS STALE_AFTER_MINUTES/)
  assert.deepEqual(
    ['sql/07-files.sql', 'clickhouse/01-table.sql'].filter((name) => existsSync(join(cwd, name))),
    [],
  )

  edit('sql/kit.json', '"staleAfterMinutes": 120', '"staleAfterMinutes": "1; DROP"')
  assert.match((await again(1, '--force')).stderr, /tables\[0\]\.staleAfterMinutes must be/)
  edit('sql/kit.json', '"version": 2', '"version": 3')
  assert.match((await again(1, '--force')).stderr, /needs a newer snowfeed/)
})

test('another kit takes the folder only with --force, and gets its own mark', async (t) => {
  const { again, json } = await started(t, '--notify', 'ops@example.com', '--account', 'o-a')
  const { id } = json('sql/kit.json')
  for (const args of [
    ['--name', 'other'],
    ['--template', 'sensors'],
  ]) {
    assert.match((await again(1, ...args)).stderr, /holds the kit SHOP_SALES, and this is another/)
  }
  assert.match((await again(0, '--name', 'other', '--force')).stderr, /replaces the kit SHOP_SALES/)
  const renamed = json('sql/kit.json')
  assert.notEqual(renamed.id, id)
  assert.equal(json('profile.json').account, 'o-a')
  assert.deepEqual(
    [json('profile.json').user, renamed.options.notify, renamed.retired],
    ['OTHER_USER', ['ops@example.com'], []],
  )
})

test("a template's module takes new columns, and the template does not overwrite them", async (t) => {
  const { init, read, write } = await initialised(t, ['--template', 'sensors'])
  write('producer.mjs', '// Mine')
  write('tables.mjs', read('tables.mjs').replace("  HUMIDITY: 'FLOAT',", "  NOISE: 'FLOAT',"))
  assert.match(assertExit(await init(['--template', 'sensors']), 1).stderr, /give --tables tables\.mjs instead/)
  assertExit(await init([]), 0)
  assert.equal(read('producer.mjs'), '// Mine')
  assert.match(read('sql/04-analytics.sql'), /NOISE.*_DEVICE_HEALTH.*_ANOMALIES/s)
  assert.doesNotMatch(read('sql/04-analytics.sql'), /HUMIDITY/)
})

test('init says what to run by hand for a column that is gone or narrower, and for ClickHouse', async (t) => {
  const { again, declare } = await started(t, '--clickhouse')
  declare({ ...ORDERS, columns: { ID: 'VARCHAR(20) NOT NULL', AMOUNT: 'NUMBER(8,2)', NOTE: 'TEXT' }, options: {} })
  const { stderr } = await again(0)
  assert.match(stderr, /By hand: ALTER TABLE SHOP.SALES.ORDERS ALTER COLUMN AMOUNT SET DATA TYPE NUMBER\(8,2\);/)
  assert.match(stderr, /By hand: ALTER TABLE SHOP.SALES.ORDERS DROP COLUMN PLACED_AT;/)
  assert.match(stderr, /In ClickHouse, run: ALTER TABLE `ORDERS` ADD COLUMN IF NOT EXISTS `NOTE` Nullable\(String\)/)
})

for (const [what, ...names] of [
  ['every table has moved', 'STAGING.LOG.EVENTS', 'STAGING.SALES.ORDERS'],
  ['one table has moved and one is shared', 'AUDIT.LOG.EVENTS', 'STAGING.SALES.ORDERS'],
  ['every table has a suffix', 'AUDIT.LOG.EVENTS_STG', 'SHOP.SALES.ORDERS_STG'],
]) {
  test(`a folder that may be a copy keeps the kit's id only with --same-kit: ${what}`, async (t) => {
    const { again, declare, edit, read, json, contents } = await started(t, '--name', 'SHOP')
    declare(ORDERS, { ...ORDERS, name: 'AUDIT.LOG.EVENTS' })
    await again(0)
    const { id } = json('sql/kit.json')
    edit('sql/01-roles.sql', 'SYSADMIN', 'MINE')
    declare(...names.map((name) => ({ ...ORDERS, name })))
    const before = contents()
    assert.match((await again(1)).stderr, /add --same-kit/)
    assert.match((await again(1, '--name', 'SHOP', '--force')).stderr, /would lose \S+ and gain \S+ .*--same-kit/)
    assert.match((await again(2, '--name', 'OTHER', '--same-kit', '--force')).stderr, /keeps the name SHOP/)
    assert.deepEqual(contents(), before)
    await again(0, '--same-kit')
    assert.deepEqual([json('sql/kit.json').id, read('sql/01-roles.sql')], [id, before['sql/01-roles.sql']])
  })
}

test('--force never gives a new id to a kit of the same name, and a copy under a new name gets one', async (t) => {
  const { again, declare, json } = await started(t)
  const { id } = json('sql/kit.json')
  declare({ ...ORDERS, name: 'SHOP.SALES.ORDERS_STG' })
  await again(1, '--force')
  await again(0, '--name', 'STAGING', '--force')
  assert.notEqual(json('sql/kit.json').id, id)
})

test('the same --account again keeps a URL that was edited, and fills in a placeholder', async (t) => {
  const { again, edit, json } = await started(t)
  edit('profile.json', '"<ORGANIZATION>-<ACCOUNT>"', '"o-a"')
  await again(0, '--account', 'o-a')
  edit('profile.json', 'o-a.snowflake', 'o-a.privatelink.snowflake')
  await again(0, '--account', 'o-a')
  assert.equal(json('profile.json').url, 'https://o-a.privatelink.snowflakecomputing.com')
})

test('a first init names the SQL files that were there, and keeps a profile that --force replaces', async (t) => {
  const files = {
    'profile.json': '{"token":"only copy"}',
    'profile.json.1.bak': 'older',
    'sql/cleanup.sql': 'SELECT 1;',
  }
  const { stderr, read, cwd, init } = await initialised(t, ['--template', 'sensors', '--force'], '', files)
  assert.match(stderr, /deploy` will also run these.*: sql.cleanup\.sql\.$.*is now profile\.json\.2\.bak/ms)
  assert.deepEqual(['profile.json.1.bak', 'profile.json.2.bak'].map(read), ['older', files['profile.json']])
  assert.equal(statSync(join(cwd, 'profile.json.2.bak')).mode & 0o777, 0o600)
  assert.match(read('.gitignore'), /^profile\.json\.2\.bak$/m)
  assert.doesNotMatch(assertExit(await init(['--force']), 0).stderr, /cleanup|\.bak/)
})

test('a private key that was encrypted is left alone, and one that was replaced becomes the key', async (t) => {
  const { again, read, write } = await started(t)
  const roles = read('sql/01-roles.sql')
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })
  write('producer_key.p8', privateKey.export({ type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase: 'a' }))
  await again(0, '--force')
  assert.equal(read('sql/01-roles.sql'), roles)
  write('producer_key.p8', privateKey.export({ type: 'pkcs8', format: 'pem' }))
  assert.match((await again(0)).stderr, /has a new key/)
  assert.notEqual(read('sql/01-roles.sql'), roles)
})

test('a profile that cannot be updated is named, and not quoted', async (t) => {
  const { again, write } = await started(t)
  for (const text of ['null', '{"token": secret}']) {
    write('profile.json', text)
    assert.match(
      (await again(1, '--account', 'o-a')).stderr,
      /^error: profile\.json is not a JSON object, so it cannot be updated\. Fix it, or delete it\.\n$/,
    )
  }
})
