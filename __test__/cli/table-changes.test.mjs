import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { connect, defineTable } from '../../dist/index.js'
import { assertEmptyAccount, assertExit, tablesProject } from '../emulator/kit.mjs'
import { moduleOf, ORDERS, TWELVE_TABLES, withColumns } from '../support/kit-tables.mjs'

const ROW = { ID: 'a', AMOUNT: 1.5, PLACED_AT: '2026-01-31T12:00:00' }

async function append({ emulator }, { name, columns, options }, row) {
  const snowflake = connect({ properties: emulator.properties })
  await snowflake.table(defineTable(name, columns, options)).appendRowWithWait(row)
  await snowflake.close()
  assert.deepEqual(emulator.rejectedRows(name), [])
}

async function deployed(t, ...tables) {
  const project = await tablesProject(t, tables)
  await project.deploy()
  return project
}

const columnsIn = async ({ sql }, table = ORDERS.name) =>
  (await sql(`DESCRIBE TABLE ${table}`)).map(
    (row) => `${row.name} ${row.type}${row['null?'] === 'N' ? ' NOT NULL' : ''}`,
  )

// Each test has its own account, and much of a deploy is waiting.
describe('a kit and its tables', { concurrency: 4 }, () => {
  test('a kit for twelve tables deploys, validates, takes a new column and tears down', async (t) => {
    const project = await tablesProject(t, TWELVE_TABLES, '--notify', 'ops@example.com', '--files')
    const { deploy, validate, declare, teardown, problems, sql, emulator } = project
    await deploy()
    assert.match((await validate()).stdout, /^\d+ checks passed\.\n$/)
    for (const table of TWELVE_TABLES) await append(project, table, { ID: 'before' })
    const before = await sql('SHOW DYNAMIC TABLES')

    const refunds = withColumns(TWELVE_TABLES[1], { REASON: 'VARCHAR(50)' })
    await declare(TWELVE_TABLES.with(1, refunds))
    const [missing, ...others] = await problems(1)
    assert.equal(missing.subject, `TABLE ${refunds.name}`)
    assert.deepEqual(
      others.map(({ subject }) => subject.split('REFUNDS_')[1]),
      ['BY_KEY', 'DEDUPLICATED'],
    )
    assert.match(missing.detail, /REASON is missing\. Run `snowfeed deploy`/)
    await deploy()
    await validate()
    await append(project, refunds, { ID: 'after', REASON: 'late' })
    assert.deepEqual(emulator.rows(refunds.name), [{ ID: 'before' }, { ID: 'after', REASON: 'late' }])

    const after = await sql('SHOW DYNAMIC TABLES')
    const replaced = after.filter((row) => !before.some(({ created_on }) => created_on === row.created_on))
    assert.deepEqual(
      replaced.map(({ name }) => name),
      ['SHOP_PUBLIC_REFUNDS_BY_KEY', 'SHOP_PUBLIC_REFUNDS_DEDUPLICATED'],
    )
    for (const { text } of replaced) assert.match(text, /^ {2}REASON,$/m)

    assert.match((await teardown()).stdout, /and kept 0\.$/m)
    await assertEmptyAccount(project)
  })

  test('a new column never makes the table refuse the rows of a producer that lacks it', async (t) => {
    const project = await deployed(t, ORDERS)
    await append(project, ORDERS, ROW)
    const added = { A: 'INT NOT NULL', B: "TEXT NOT NULL DEFAULT 'it''s'", C: 'DATE NOT NULL DEFAULT CURRENT_DATE()' }
    await project.declare([withColumns(ORDERS, added)])
    const { stdout, stderr } = await project.deploy()
    assert.deepEqual((await columnsIn(project)).slice(3), ['A NUMBER(38,0)', 'B VARCHAR(16777216) NOT NULL', 'C DATE'])
    assert.match(stderr, /warning: .*By hand: ALTER TABLE SHOP.SALES.ORDERS ALTER COLUMN A SET NOT NULL;/)
    assert.match(stdout, /left 3 differences/)
    await append(project, ORDERS, ROW)
  })

  test('with batch files, whose pipe applies no default, a NOT NULL column with one is neither added nor left', async (t) => {
    const column = "TEXT NOT NULL DEFAULT 'a'"
    const project = await tablesProject(t, [withColumns(ORDERS, { OLD: column })], '--files')
    await project.deploy()
    assert.match((await project.declare([withColumns(ORDERS, { NEW: column })])).stderr, /batch file must have NEW of/)
    await project.deploy()
    const columns = (await project.sql(`DESCRIBE TABLE ${ORDERS.name}`)).slice(3)
    assert.deepEqual(
      columns.map((row) => [row.name, row['null?'], row.default]),
      [
        ['OLD', 'Y', "'a'"],
        ['NEW', 'Y', "'a'"],
      ],
    )
  })

  test("deploy widens the kit's own table, and gives its Dynamic Table the new types", async (t) => {
    const project = await deployed(t, { ...ORDERS, options: { key: 'ID' } })
    const [before] = await project.sql('SHOW DYNAMIC TABLES')
    await project.declare([
      withColumns(ORDERS, { ID: 'VARCHAR NOT NULL', AMOUNT: 'DECIMAL(12, 2)', PLACED_AT: 'DATETIME' }),
    ])
    await project.deploy()
    await project.validate()
    assert.deepEqual(await columnsIn(project), [
      'ID VARCHAR(16777216) NOT NULL',
      'AMOUNT NUMBER(12,2)',
      'PLACED_AT TIMESTAMP_NTZ(9)',
    ])
    assert.equal((await project.sql("SHOW TABLES LIKE 'ORDERS'"))[0].cluster_by, 'LINEAR(TO_DATE(PLACED_AT))')
    assert.notEqual((await project.sql('SHOW DYNAMIC TABLES'))[0].created_on, before.created_on)
  })

  test('no column is dropped or narrowed, and the statements to run by hand end the differences', async (t) => {
    const project = await deployed(
      t,
      withColumns(ORDERS, { OLD: 'INT NOT NULL', KIND: "TEXT DEFAULT 'a'", '"note"': 'TEXT' }),
    )
    const before = await columnsIn(project)
    const narrower = withColumns(ORDERS, { AMOUNT: 'NUMBER(8,2) NOT NULL', KIND: 'TEXT', '"note"': 'TEXT' })
    await project.declare([narrower])
    await project.deploy()
    assert.deepEqual(await columnsIn(project), before.with(3, 'OLD NUMBER(38,0)'))
    await append(project, narrower, ROW)

    const statements = (await project.problems(1)).map(({ detail }) => /By hand: (.*)/.exec(detail)[1])
    assert.equal(statements.length, 4)
    await project.sql(...statements)
    assert.match((await project.problems(1))[0].detail, /its source has changed/)
    await project.deploy()
    await project.validate()
  })

  for (const [real, declared, message] of [
    ['VARCHAR(20)', 'VARCHAR(10)', /VARCHAR\(20\), and declared as VARCHAR\(10\)\. Snowflake cannot change/],
    ['NUMBER(10,2)', 'NUMBER(12,4)', /cannot change that in place/],
    ['TIMESTAMP_LTZ', 'TIMESTAMP_TZ', /TIMESTAMP_LTZ\(9\), and declared as TIMESTAMP_TZ\(9\)/],
    ['ARRAY(INT)', 'ARRAY(FLOAT)', /ARRAY\(NUMBER\(38,0\)\), and declared as ARRAY\(FLOAT\)/],
    ['TEXT', "TEXT COLLATE 'en-ci'", /declared as VARCHAR\(16777216\) COLLATE 'en-ci'/],
    ['TEXT DEFAULT UUID_STRING()', "TEXT DEFAULT 'none'", /default of C is UUID_STRING\(\), and declared as 'none'/],
    ["TEXT DEFAULT 'x'", 'TEXT DEFAULT UUID_STRING()', /default of C is 'x', and declared as UUID_STRING/],
    ['VARIANT', 'VARIANT NOT NULL', /only while the table is empty/],
    ['INT DEFAULT 1', 'INT', /only if the column is as old as the table/],
    ['INT DEFAULT 1', 'INT DEFAULT 2', /default of C is 1, and declared as 2/],
  ]) {
    test(`validate reports a column that is ${real} and declared as ${declared}, and deploy leaves it`, async (t) => {
      const project = await deployed(t, { name: 'D.S.T', columns: { C: real } })
      const before = await project.sql('DESCRIBE TABLE D.S.T')
      await project.declare([{ name: 'D.S.T', columns: { C: declared } }])
      assert.match((await project.deploy()).stderr, message)
      assert.deepEqual(await project.sql('DESCRIBE TABLE D.S.T'), before)
      assert.match((await project.problems(1))[0].detail, message)
    })
  }

  test('no spelling of a type counts as a difference, also for a definition that was pulled', async (t) => {
    const types =
      `int|decimal(5)|double precision|char|nvarchar(3)|varbinary|binary(4)|time(3)|datetime|timestamp with local time zone
    |timestamptz(0)|vector(float,3)|decfloat|uuid|geography|interval day to second|object|array(text)|map(string, array(int))
    |object(date date not null, b number(5, 1))|text collate 'en' not null default 'NOT NULL'|float default -1.50|boolean default true
    |int autoincrement start 5 increment 2|int identity(1,1)|date default current_date()|text default null|int null`.split(
        '|',
      )
    const columns = Object.fromEntries(types.map((type, at) => [`C${at}`, type]))
    const project = await deployed(t, {
      name: 'D.S.T',
      columns: { ...columns, current_role: 'TEXT', '"mixed Case"': 'TEXT' },
    })
    assert.deepEqual(await project.problems(0), [])
    project.write('tables.ts', assertExit(await project.run(['pull', '--table', 'D.S']), 0).stdout)
    await project.init()
    assert.deepEqual(await project.problems(0), [])
  })

  test('a table that the user made gets new columns and settings, and no other change', async (t) => {
    const project = await tablesProject(t, [ORDERS])
    await project.sql('CREATE DATABASE SHOP', 'CREATE SCHEMA SHOP.SALES')
    await project.sql(
      `CREATE TABLE ${ORDERS.name} (ID VARCHAR(5) NOT NULL, "placed_at" TIMESTAMP_NTZ) ENABLE_SCHEMA_EVOLUTION = TRUE`,
    )
    const detailsOf = async () =>
      (await project.problems(1)).filter(({ type }) => type === 'definition').map(({ detail }) => detail)
    assert.ok((await detailsOf()).includes('ERROR_LOGGING is off. Run `snowfeed deploy`.'))
    await project.deploy()
    assert.deepEqual(await columnsIn(project), [
      'ID VARCHAR(5) NOT NULL',
      'placed_at TIMESTAMP_NTZ(9)',
      'AMOUNT NUMBER(10,2)',
    ])
    assert.deepEqual(
      (await detailsOf()).map((detail) => /By hand: ALTER TABLE \S+ (.*);/.exec(detail)[1]),
      [
        'ALTER COLUMN ID SET DATA TYPE VARCHAR(20)',
        'RENAME COLUMN "placed_at" TO PLACED_AT',
        'SET ENABLE_SCHEMA_EVOLUTION = FALSE',
        'CLUSTER BY (TO_DATE(PLACED_AT))',
      ],
    )
  })

  test('a column that schema evolution added is a note, until it is declared', async (t) => {
    const table = { name: 'D.S.T', columns: { ID: 'INT' }, options: { unknownKeys: 'keep' } }
    const project = await deployed(t, table)
    await project.sql('ALTER TABLE D.S.T ADD COLUMN EXTRA TEXT')
    const [note] = await project.problems(0)
    assert.match(note.detail, /EXTRA is VARCHAR\(16777216\), and not declared/)
    await project.declare([withColumns(table, { extra: 'TEXT' })])
    assert.deepEqual(await project.problems(0), [])
  })

  test('a table that leaves the module stays, and teardown still finds what served it', async (t) => {
    const project = await deployed(t, ORDERS, { ...ORDERS, name: 'SHOP.SALES.REFUNDS' })
    assert.match((await project.declare([ORDERS])).stderr, /TABLE SHOP.SALES.REFUNDS is no longer in the kit/)
    await project.deploy()
    await project.validate()
    assert.match((await project.teardown()).stdout, /^keep +TABLE SHOP.SALES.REFUNDS: it is no longer among/m)
    assert.deepEqual([await project.names('OBJECTS'), await project.names("ROLES LIKE 'SHOP%'")], [['REFUNDS'], []])
  })

  test('a collation or a clustering that the definition no longer has is a note', async (t) => {
    const project = await deployed(t, withColumns(ORDERS, { NOTE: "TEXT COLLATE 'en-ci'" }))
    await project.declare([{ ...withColumns(ORDERS, { NOTE: 'TEXT' }), options: { key: 'ID' } }])
    assert.match(
      (await project.problems(0)).map(({ detail }) => detail).join(),
      /NOTE has COLLATE 'en-ci'.*declares no time/,
    )
  })

  test('a key that is added later leaves the earlier rows in the deduplicated table', async (t) => {
    const project = await deployed(t, ORDERS)
    await project.declare([{ ...withColumns(ORDERS, { EVENT_ID: 'TEXT NOT NULL' }), options: { key: 'EVENT_ID' } }])
    await project.init()
    await project.deploy()
    assert.match(
      (await project.sql("SHOW DYNAMIC TABLES LIKE '%DEDUPLICATED'"))[0].text,
      /UNION ALL.*WHERE EVENT_ID IS NULL/s,
    )
  })

  test("a key that takes nulls in the user's table, and is declared NOT NULL, gets a warning about those rows", async (t) => {
    const project = await tablesProject(t, [ORDERS])
    await project.sql(
      'CREATE DATABASE SHOP',
      'CREATE SCHEMA SHOP.SALES',
      `CREATE TABLE ${ORDERS.name} (ID VARCHAR(20))`,
    )
    assert.match((await project.deploy()).stderr, /warning: .*whose ID is null is left out of the deduplicated table/)
  })

  test('validate notices a module that has changed since init, and does without one that it cannot run', async (t) => {
    const { problems, write } = await deployed(t, ORDERS)
    const noise = "console.log('Loading'); setInterval(() => console.log('Tick'), 1); Promise.reject(new Error('Down'))"
    write('tables.ts', `${noise}\n${moduleOf([withColumns(ORDERS, { NOTE: 'TEXT' })])}`)
    const [changed] = await problems(1)
    assert.match(changed.detail, /changed for SHOP.SALES.ORDERS\. Run `snowfeed init`/)
    for (const broken of [
      moduleOf([withColumns(ORDERS, { NOTE: 'FLAOT' })]),
      'export const =',
      'process.exit(0)',
      "import './typo'",
      "import '@/typo'",
    ]) {
      write('tables.ts', broken)
      assert.match((await problems(1))[0].detail, /could not be loaded/)
    }
    write('tables.ts', "import 'absent-package'")
    assert.match((await problems(0))[0].detail, /not compared.*absent-package/)
  })

  test('validate notices a key that has changed and is not yet deployed', async (t) => {
    const { declare, problems, deploy } = await deployed(t, ORDERS)
    await declare([{ ...ORDERS, options: { key: 'PLACED_AT', time: 'PLACED_AT' } }])
    assert.match((await problems(1))[0].subject, /_DEDUPLICATED$/)
    await deploy()
    assert.deepEqual(await problems(0), [])
  })
})
