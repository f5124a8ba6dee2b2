import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ADMIN, assertExit, kitProject, TABLE } from '../emulator/kit.mjs'
import { startCli } from '../support/cli.mjs'
import { until } from '../support/setup.mjs'

const YES = ['teardown', ...ADMIN, '--yes']
const AS_TERMINAL = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' }

async function deployed(t, options) {
  const project = await kitProject(t, options)
  await project.deploy()
  return project
}

async function assertEmptyAccount({ names }) {
  for (const kind of ['DATABASES', 'WAREHOUSES', 'USERS', "ROLES LIKE '%EVENTS%'"])
    assert.deepEqual(await names(kind), [])
}

test('teardown drops the whole kit and its default pipe, and then has nothing to do', async (t) => {
  const project = await deployed(t)
  await project.sql('CREATE PIPE DB.STREAMING."EVENTS-STREAMING"')
  const { stdout } = assertExit(await project.run(YES), 0)
  assert.equal(stdout.match(/^drop /gm).length, project.manifest.objects.length)
  await assertEmptyAccount(project)
  assert.equal(assertExit(await project.run(YES), 0).stdout, 'Nothing to drop.\n')
})

test('names with quotes, dots, wildcards and backslashes are deployed, validated and dropped', async (t) => {
  const project = await deployed(t, { table: String.raw`"my.db's"."a ""b"";--"."events 100%_\"` })
  assertExit(await project.run(['validate', ...ADMIN]), 0)
  assertExit(await project.run(YES), 0)
  await assertEmptyAccount(project)
})

test('it lists and asks, and only a yes on a terminal drops anything', async (t) => {
  const project = await deployed(t)
  const { run, names } = project
  const before = await names('OBJECTS')
  const piped = assertExit(await run(['teardown', ...ADMIN], { input: 'y\n' }), 1)
  assert.match(piped.stdout, new RegExp(`^drop +TABLE ${TABLE}$`, 'm'))
  assert.match(piped.stderr, /--yes/)
  for (const input of ['', '\n', 'no\n', 'yesterday\n']) {
    const { stderr } = assertExit(await run(['teardown', ...ADMIN], { input, env: AS_TERMINAL }), 1)
    assert.match(stderr, /\[y\/N\].*Nothing was dropped/s)
  }
  assert.deepEqual(await names('OBJECTS'), before)
  assertExit(await run(['teardown', ...ADMIN], { input: 'Y\n', env: AS_TERMINAL }), 0)
  await assertEmptyAccount(project)
})

test('an object that appears while the question waits is not dropped with its schema', async (t) => {
  const { cwd, sql, names } = await deployed(t)
  const { child, output, exited } = startCli(['teardown', ...ADMIN], { cwd, env: AS_TERMINAL })
  await until(() => output.stderr.includes('[y/N]'))
  await sql('CREATE TABLE DB.STREAMING.LATE (A INT)')
  child.stdin.end('y\n')
  assert.match(assertExit(await exited, 1).stderr, /account changed/)
  assert.deepEqual(await names('TABLES IN SCHEMA DB.STREAMING'), ['EVENTS', 'LATE'])
})

for (const [statement, list, schemas] of [
  ['CREATE TABLE DB.STREAMING."events" (A INT)', 'TABLES', ['STREAMING']],
  ['CREATE STAGE DB.ANALYTICS.FILES', 'STAGES', ['ANALYTICS']],
  ['CREATE VIEW DB.PUBLIC.MINE AS SELECT 1', 'VIEWS', []],
  ['CREATE SCHEMA DB.MINE', "SCHEMAS LIKE 'MINE'", ['MINE']],
]) {
  test(`what holds another object stays, and the rest goes: ${statement}`, async (t) => {
    const { run, sql, names } = await deployed(t)
    await sql(statement)
    assert.match(assertExit(await run(YES), 0).stdout, /^keep +DATABASE DB: it holds /m)
    assert.equal((await names(list)).length, 1)
    assert.deepEqual(await names('SCHEMAS'), ['INFORMATION_SCHEMA', 'PUBLIC', ...schemas])
    assert.deepEqual([await names('USERS'), await names('WAREHOUSES')], [[], []])
  })
}

test('a table and a warehouse that were there before the kit stay, however often teardown runs', async (t) => {
  const { run, deploy, sql, names } = await kitProject(t)
  await sql('CREATE DATABASE DB', 'CREATE SCHEMA DB.STREAMING', `CREATE TABLE ${TABLE} (A INT)`)
  await sql('CREATE WAREHOUSE DB_EVENTS_WH')
  await deploy()
  assert.match(assertExit(await run(YES), 0).stdout, /^keep +TABLE DB.STREAMING.EVENTS: it was there before/m)
  assertExit(await run(YES), 0)
  assert.deepEqual([await names('OBJECTS'), await names('WAREHOUSES')], [['EVENTS'], ['DB_EVENTS_WH']])
})

test('another kit in the same database is left whole', async (t) => {
  const { run, init, deploy } = await deployed(t)
  await init('--table', 'DB.STREAMING.OTHER', '--dir', 'other')
  await deploy('--kit', 'other/sql')
  assertExit(await run(YES), 0)
  assertExit(await run(['validate', ...ADMIN, '--kit', 'other/sql', '--producer-profile', 'profile.json']), 0)
})

test('a role, a user, a warehouse and a schema that found other uses stay', async (t) => {
  const { run, sql, names } = await deployed(t)
  await sql('CREATE ROLE MINE', 'CREATE DATABASE ELSEWHERE', 'GRANT ROLE MINE TO USER DB_EVENTS_USER')
  await sql('GRANT USAGE ON DATABASE ELSEWHERE TO ROLE DB_EVENTS_ANALYST')
  await sql(
    'GRANT USAGE ON WAREHOUSE DB_EVENTS_WH TO ROLE MINE',
    'GRANT CREATE TABLE ON SCHEMA DB.ANALYTICS TO ROLE MINE',
  )
  assertExit(await run(YES), 0)
  assert.deepEqual(
    await Promise.all(["ROLES LIKE 'DB%'", 'USERS', 'WAREHOUSES', "SCHEMAS LIKE '%S'", 'OBJECTS'].map(names)),
    [['DB_EVENTS_ANALYST'], ['DB_EVENTS_USER'], ['DB_EVENTS_WH'], ['ANALYTICS'], []],
  )
})

test('an answer that cannot be read is not taken for an empty schema', async (t) => {
  const { run, names, emulator } = await deployed(t)
  const before = await names('OBJECTS')
  let seen = 0
  emulator.fault({ on: 'sql', body: {}, when: () => ++seen === 50 })
  assert.match(assertExit(await run(YES), 1).stderr, /not a result/)
  assert.deepEqual(await names('OBJECTS'), before)
})

test('a manifest with an unknown kind or a partial name is refused before any request', async (t) => {
  const { run, write, manifest, emulator } = await kitProject(t)
  for (const [object, message] of [
    [{ kind: 'TABEL', name: ['A', 'B', 'C'] }, /objects\[0\]\.kind must be/],
    [{ kind: 'TABLE', name: ['EVENTS'] }, /objects\[0\]\.name must be an array with 3/],
  ]) {
    write('sql/kit.json', JSON.stringify({ ...manifest, objects: [object] }))
    assert.match(assertExit(await run(YES), 1).stderr, message)
  }
  assert.deepEqual(emulator.requests, [])
})
