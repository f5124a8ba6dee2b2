import assert from 'node:assert/strict'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { ADMIN, assertEmptyAccount, assertExit, kitProject, TABLE } from '../emulator/kit.mjs'
import { startCli } from '../support/cli.mjs'
import { until } from '../support/setup.mjs'
import { answering } from './sql-answers.mjs'

const YES = ['teardown', ...ADMIN, '--yes']
const AS_TERMINAL = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' }

async function deployed(t, options) {
  const project = await kitProject(t, options)
  await project.deploy()
  return project
}

// Each test has its own account, and much of a deploy is waiting.
describe('teardown', { concurrency: 4 }, () => {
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

  test('a table that is made or rebuilt while the question waits is not dropped', async (t) => {
    const { cwd, sql, names } = await deployed(t)
    const { child, output, exited } = startCli(['teardown', ...ADMIN], { cwd, env: AS_TERMINAL })
    await until(() => output.stderr.includes('[y/N]'))
    await sql(`CREATE OR REPLACE TABLE ${TABLE} (A INT)`, 'CREATE TABLE DB.STREAMING.LATE (A INT)')
    child.stdin.end('y\n')
    const { stdout } = assertExit(await exited, 0)
    assert.match(stdout, /^keep +SCHEMA DB.STREAMING: it holds TABLE DB.STREAMING.EVENTS and 1 more$.*and kept 3\.$/ms)
    assert.deepEqual(await names('OBJECTS'), ['EVENTS', 'LATE'])
  })

  for (const [statement, list, schemas] of [
    ['CREATE TABLE DB.STREAMING."events" (A INT)', 'TABLES', ['STREAMING']],
    ['CREATE STAGE DB.ANALYTICS.FILES', 'STAGES', ['ANALYTICS']],
    ['CREATE SECRET DB.MONITORING.MINE TYPE = GENERIC_STRING', 'SECRETS', ['MONITORING']],
    ['CREATE PASSWORD POLICY DB.ANALYTICS.MINE', 'PASSWORD POLICIES', ['ANALYTICS']],
    ['CREATE VIEW DB.PUBLIC.MINE AS SELECT 1', 'VIEWS', []],
    ['CREATE OR REPLACE SCHEMA DB.PUBLIC', "SCHEMAS LIKE 'PUBLIC'", []],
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

  test('what was there before the kit stays, even a role with its name, however often teardown runs', async (t) => {
    const { deploy, teardown, sql, names } = await kitProject(t)
    await sql('CREATE ROLE DB_EVENTS_ADMIN', 'CREATE WAREHOUSE DB_EVENTS_WH')
    await sql('CREATE DATABASE DB', 'CREATE SCHEMA DB.STREAMING', `CREATE TABLE ${TABLE} (A INT)`)
    assert.match((await deploy()).stderr, /warning: ROLE DB_EVENTS_ADMIN: it lacks this kit's mark\. The kit uses it/)
    const { stdout } = await teardown()
    assert.ok(
      stdout.includes(`keep  TABLE ${TABLE}: it lacks this kit's mark\n        DROP TABLE IF EXISTS ${TABLE};\n`),
    )
    await teardown()
    assert.deepEqual(await Promise.all(['OBJECTS', 'WAREHOUSES', "ROLES LIKE 'DB%'", 'USERS'].map(names)), [
      ['EVENTS'],
      ['DB_EVENTS_WH'],
      ['DB_EVENTS_ADMIN'],
      [],
    ])
  })

  for (const [how, reason, ...statements] of [
    ['as dbt does', /lacks this kit's mark/, `CREATE OR REPLACE TABLE ${TABLE} AS SELECT 1 AS A`],
    [
      'from a clone',
      /mark was copied/,
      `CREATE TABLE DB.STREAMING.B CLONE ${TABLE}`,
      `CREATE OR REPLACE TABLE ${TABLE} CLONE DB.STREAMING.B`,
    ],
    [
      'by a swap',
      /mark was copied/,
      `CREATE TABLE DB.STREAMING.B LIKE ${TABLE}`,
      `ALTER TABLE DB.STREAMING.B SWAP WITH ${TABLE}`,
    ],
  ]) {
    test(`a table that the user rebuilt ${how} stays, also after another deploy`, async (t) => {
      const { deploy, teardown, sql, names } = await deployed(t)
      await sql(...statements)
      await deploy()
      const [line] = /^keep +TABLE .*/m.exec((await teardown()).stdout)
      assert.match(line, reason)
      assert.ok((await names('TABLES IN SCHEMA DB.STREAMING')).includes('EVENTS'))
    })
  }

  test('the statements that it prints drop what it kept', async (t) => {
    const project = await deployed(t)
    await project.sql(`COMMENT ON TABLE ${TABLE} IS 'Mine now'`)
    const statements = (await project.teardown()).stdout.match(/(?<=^ +)DROP .*/gm)
    assert.equal(statements.length, 3)
    await project.sql(...statements)
    await assertEmptyAccount(project)
  })

  test('a kit whose SQL was pasted into a worksheet is dropped too', async (t) => {
    const project = await kitProject(t)
    const { stdout } = assertExit(await project.run(['deploy', '--dry-run']), 0)
    await project.sql(...stdout.split(/^-- sql.*\n/m).slice(1))
    await project.teardown()
    await assertEmptyAccount(project)
  })

  test('a table that another role writes to stays, and one that it only reads does not', async (t) => {
    const { teardown, sql, names } = await deployed(t)
    await sql('CREATE ROLE MINE', `GRANT SELECT, INSERT ON TABLE ${TABLE} TO ROLE MINE`)
    assert.match((await teardown()).stdout, /^keep +TABLE DB.STREAMING.EVENTS: it may hold rows from ROLE MINE$/m)
    await sql(`REVOKE INSERT ON TABLE ${TABLE} FROM ROLE MINE`)
    await teardown()
    assert.deepEqual(await names('DATABASES'), [])
  })

  for (const holder of ['ROLE', 'USER']) {
    test(`a table stays while a ${holder} outside the kit has the producer's role, however often teardown runs`, async (t) => {
      const project = await deployed(t)
      const { teardown, sql, names } = project
      await sql(`CREATE ${holder} ETL`, `GRANT ROLE DB_EVENTS_PRODUCER TO ${holder} ETL`)
      await sql(`GRANT ROLE DB_EVENTS_ANALYST TO ${holder} ETL`)
      assert.match(
        (await teardown()).stdout,
        new RegExp(`^keep +TABLE ${TABLE}: it may hold rows from ${holder} ETL$`, 'm'),
      )
      await teardown()
      assert.deepEqual([await names('OBJECTS'), await names("ROLES LIKE 'DB%'")], [['EVENTS'], ['DB_EVENTS_PRODUCER']])
      await sql(`DROP ${holder} ETL`)
      await teardown()
      await assertEmptyAccount(project)
    })
  }

  test("a table stays while a user that replaced the kit's has the producer's role", async (t) => {
    const { teardown, sql } = await deployed(t)
    await sql('CREATE OR REPLACE USER DB_EVENTS_USER', 'GRANT ROLE DB_EVENTS_PRODUCER TO USER DB_EVENTS_USER')
    assert.match((await teardown()).stdout, /^keep +TABLE \S+ it may hold rows from USER DB_EVENTS_USER$/m)
  })

  for (const [kind, rest] of [
    ['DYNAMIC TABLE', "TARGET_LAG = '1 hour' AS SELECT 1"],
    ['TASK', 'AS SELECT 1'],
    ['ALERT', 'IF (EXISTS (SELECT 1)) THEN SELECT 1'],
  ]) {
    test(`a warehouse stays while it runs the user's ${kind}`, async (t) => {
      const { teardown, sql, names } = await deployed(t)
      await sql('CREATE DATABASE BI', `CREATE ${kind} BI.PUBLIC.MINE WAREHOUSE = DB_EVENTS_WH ${rest}`)
      assert.match(
        (await teardown()).stdout,
        new RegExp(`^keep +WAREHOUSE DB_EVENTS_WH: it runs ${kind} BI.PUBLIC.MINE$`, 'm'),
      )
      assert.deepEqual([await names('WAREHOUSES'), await names('DATABASES')], [['DB_EVENTS_WH'], ['BI']])
    })
  }

  test('a table that was given away stays, and so does a role with a privilege on the account', async (t) => {
    const { teardown, sql } = await deployed(t)
    await sql('CREATE ROLE MINE', `GRANT OWNERSHIP ON TABLE ${TABLE} TO ROLE MINE`)
    await sql('GRANT CREATE DATABASE ON ACCOUNT TO ROLE DB_EVENTS_ADMIN')
    assert.match((await teardown()).stdout, /^keep +TABLE DB.STREAMING.EVENTS: .*^keep +ROLE DB_EVENTS_ADMIN: /ms)
  })

  test('a stage stays while it holds a file', async (t) => {
    const project = await deployed(t, { args: ['--files'] })
    const file = join(project.emulator.stageDir, 'waiting.ndjson.gz')
    writeFileSync(file, 'rows')
    assert.match((await project.teardown()).stdout, /^keep +STAGE DB.STREAMING.EVENTS_STAGE: it holds 1 file$/m)
    rmSync(file)
    await project.teardown()
    await assertEmptyAccount(project)
  })

  test('a role that may not see every object drops no schema and no database', async (t) => {
    const { run, write, emulator, names } = await deployed(t)
    write('admin.json', JSON.stringify({ ...emulator.properties, role: 'SYSADMIN' }))
    assert.match(assertExit(await run(YES), 0).stdout, /^keep +SCHEMA DB.STREAMING: this profile's role may not see/m)
    assert.deepEqual([await names('OBJECTS'), (await names('SCHEMAS')).length], [[], 5])
  })

  test('a list that fails keeps the schema, unless the account does not know that kind of object', async (t) => {
    const project = await deployed(t)
    const { teardown, names } = project
    await answering(t, project, {
      'SHOW TAGS': [422, { code: '000002', message: 'Unsupported feature' }],
      'SHOW GATEWAYS': [422, { code: '398014', message: "Object type or Class 'GATEWAYS' does not exist" }],
      'SHOW SECRETS IN SCHEMA DB.ANALYTICS': [422, { code: '003001', message: 'No.' }],
    })
    assert.match((await teardown()).stdout, /^keep +SCHEMA DB.ANALYTICS: it could not be checked: SHOW SECRETS: No\./m)
    assert.deepEqual(await names('SCHEMAS'), ['INFORMATION_SCHEMA', 'PUBLIC', 'ANALYTICS'])
  })

  test('an instance of any class that the account has, or a class that cannot be listed, keeps its schema', async (t) => {
    const project = await deployed(t)
    const result = (row) => [
      200,
      { resultSetMetaData: { rowType: Object.keys(row).map((name) => ({ name })) }, data: [Object.values(row)] },
    ]
    await answering(t, project, {
      'SHOW CLASSES': result({ schema_name: 'CORE', name: 'QUOTAS' }),
      'SHOW SNOWFLAKE.CORE.QUOTAS IN SCHEMA DB.MONITORING': result({ name: 'MINE' }),
      'SHOW SNOWFLAKE.CORE.QUOTAS IN SCHEMA DB.ANALYTICS': [422, { code: '398014', message: 'Not authorized.' }],
      'SHOW EXTERNAL MCP SERVERS IN SCHEMA DB.STREAMING': result({ name: 'MINE' }),
    })
    const { stdout } = await project.teardown()
    assert.match(stdout, /^keep +SCHEMA DB.MONITORING: it holds SNOWFLAKE.CORE.QUOTAS DB.MONITORING.MINE$/m)
    assert.match(stdout, /^keep +SCHEMA DB.ANALYTICS: it could not be checked/m)
    assert.match(stdout, /^keep +SCHEMA DB.STREAMING: it holds EXTERNAL MCP SERVER /m)
  })

  test('an object of a kind that no list has is found through its owner', async (t) => {
    const project = await deployed(t)
    const { teardown, names } = project
    const rowType = ['privilege', 'granted_on', 'name'].map((name) => ({ name }))
    const data = [['OWNERSHIP', 'NEW_KIND', 'DB.MONITORING.THING']]
    await answering(t, project, {
      'SHOW GRANTS TO ROLE DB_EVENTS_ADMIN': [200, { resultSetMetaData: { rowType }, data }],
    })
    assert.match((await teardown()).stdout, /^keep +SCHEMA DB.MONITORING: it holds NEW KIND DB.MONITORING.THING$/m)
    assert.deepEqual(await names('SCHEMAS'), ['INFORMATION_SCHEMA', 'PUBLIC', 'MONITORING'])
  })

  test('another kit in the same database is left whole', async (t) => {
    const { run, init, deploy } = await deployed(t)
    await init('--template', 'sensors', '--table', 'DB.STREAMING.OTHER', '--dir', 'other')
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
    const project = await deployed(t)
    const before = await project.names('OBJECTS')
    await answering(t, project, { 'SHOW STREAMS': [200, {}] })
    assert.match(assertExit(await project.run(YES), 1).stderr, /not a result/)
    assert.deepEqual(await project.names('OBJECTS'), before)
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
})
