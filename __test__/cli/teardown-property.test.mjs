// Users and up to two kits act on one account in any order. Who made an object is recorded as it appears, so the
// expectations owe nothing to the marks. Set SEED and RUNS to explore further.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import fc from 'fast-check'
import { ADMIN, assertExit, tablesProject, writeReleasedKit } from '../emulator/kit.mjs'
import { sqlApi } from '../emulator/sql.mjs'
import { moduleOf, ORDERS } from '../support/kit-tables.mjs'
import { sized } from '../support/size.mjs'

const SEED = Number(process.env.SEED ?? 1)
/** A quick run plays each second kit once. */
const RUNS = Number(process.env.RUNS ?? sized(6, 18))

const table = (name) => ({ ...ORDERS, name })
const FIRST = [table('D.S.A'), table('D.PUBLIC.B')]
/** The first kit is named ONE. The second may share its name, a table, its schemas or nothing, or have format 1. */
const SECONDS = [
  null,
  { name: 'ONE', tables: [table('D.S.C')] },
  { name: 'TWO', tables: [table('D.S.A')] },
  { name: 'TWO', tables: [table('D.S.C')] },
  { name: 'TWO', tables: [table('E.S.A')] },
  { name: 'TWO', isReleased: true },
]

const oneOf = (...values) => fc.constantFrom(...values)
const schemas = oneOf('D.S', 'D.PUBLIC', 'D.ANALYTICS', 'D.MONITORING', 'D.MINE', 'E.S')
const tables = oneOf(
  'D.S.A',
  'D.PUBLIC.B',
  'D.S.C',
  'D.S.MINE',
  'D.MONITORING.ONE_ALERT_LOG',
  'D.ANALYTICS.ONE_A_DEDUPLICATED',
)
const roles = oneOf('MINE', 'ONE_ADMIN', 'ONE_PRODUCER', 'TWO_ANALYST')
const creation = oneOf('CREATE', 'CREATE OR REPLACE')

/** Fills each hole of a statement from its arbitrary. */
const statement = (texts, ...holes) => fc.tuple(...holes).map((values) => String.raw({ raw: texts }, ...values))

const userStatement = fc.oneof(
  statement`${creation} ${oneOf('DATABASE D', 'DATABASE E', 'WAREHOUSE ONE_WH', 'USER ONE_USER')}`,
  statement`${creation} SCHEMA ${schemas}`,
  statement`${creation} ROLE ${roles}`,
  statement`${creation} TABLE ${tables} (MINE INT)`,
  statement`${creation} TABLE ${tables} ${oneOf('CLONE', 'LIKE')} ${tables}`,
  statement`${creation} VIEW ${oneOf('D.MONITORING.ONE_HEALTH', 'D.S.A', 'D.ANALYTICS.MINE', 'D.ANALYTICS.EVENTS_ANOMALIES')} AS SELECT 1`,
  statement`CREATE ${oneOf('STAGE', 'SEQUENCE', 'SECRET', 'TAG', 'TASK', 'NETWORK RULE')} ${schemas}.MINE`,
  statement`ALTER TABLE ${tables} ${oneOf('SWAP WITH', 'RENAME TO')} ${tables}`,
  statement`GRANT ${oneOf('SELECT', 'INSERT')} ON TABLE ${tables} TO ROLE ${roles}`,
  statement`GRANT USAGE ON ${fc.oneof(oneOf('DATABASE D', 'WAREHOUSE ONE_WH'), statement`SCHEMA ${schemas}`)} TO ROLE ${roles}`,
  statement`GRANT ROLE ${roles} TO ${oneOf('USER ONE_USER', 'ROLE MINE')}`,
)
const kitCommand = fc.record({ kit: oneOf(0, 1), command: oneOf('deploy', 'deploy', 'deploy', 'teardown') })
const scenario = fc.record({
  before: fc.array(userStatement, { maxLength: 6 }),
  actions: fc.array(fc.oneof({ arbitrary: userStatement, weight: 5 }, kitCommand), {
    minLength: 6,
    maxLength: 18,
    size: 'max',
  }),
  order: oneOf([0, 1], [1, 0]),
})

const KINDS = `DATABASE, SCHEMA, OBJECT, ALERT, STAGE, SEQUENCE, SECRET, TAG, TASK, NETWORK RULE, WAREHOUSE, USER, ROLE,
  INTEGRATION`.split(/,\s+/)

/** Every object, by an identity that lasts through a rename and ends with a replacement. */
async function snapshot(sql) {
  const objects = new Map()
  for (const kind of KINDS) {
    for (const row of await sql(`SHOW ${kind}S`)) {
      if (row.name === 'INFORMATION_SCHEMA') continue
      const name = [row.database_name, row.schema_name, row.name].filter(Boolean).join('.')
      objects.set(`${kind} ${row.created_on} ${kind === 'ROLE' ? name : ''}`, { kind, name })
    }
  }
  return objects
}

async function play(t, second, { before, actions, order }) {
  const project = await tablesProject(t, FIRST, '--name', 'ONE', '--notify', 'a@example.com')
  const { run, init, write, sql, emulator } = project
  if (second?.isReleased) {
    writeReleasedKit(project, 'second', (text) => text.replaceAll('DB_EVENTS', 'TWO').replace(/\bDB\b/g, 'D'))
  } else if (second) {
    write('second.mjs', moduleOf(second.tables))
    await init('--tables', 'second.mjs', '--name', second.name, '--dir', 'second')
  }
  const makers = new Map()
  /** The names in the user's statements that succeeded. Any of them may stand in a kit's way. */
  const touched = new Set()
  let account = new Map()

  async function observe(actor) {
    const now = await snapshot(sql)
    for (const [id, { kind, name }] of account) {
      assert.ok(
        actor === 'user' || now.has(id) || makers.get(id) === actor,
        `kit ${actor} took ${kind} ${name} from ${makers.get(id)}`,
      )
    }
    for (const id of now.keys()) if (!makers.has(id)) makers.set(id, actor)
    account = now
  }

  async function act(action) {
    if (typeof action === 'string') {
      const { status } = await sqlApi(emulator).post(action)
      if (status === 200) for (const word of action.split(' ')) touched.add(word)
      // A table that moves takes its grants along, so their roles now serve something of the user's.
      if (status === 200 && action.startsWith('ALTER')) {
        for (const name of action.match(/D\.\S+/g).slice(action.includes('SWAP') ? 0 : 1)) {
          for (const grant of await sql(`SHOW GRANTS ON TABLE ${name}`)) touched.add(grant.grantee_name)
        }
      }
      return observe('user')
    }
    const kit = second ? action.kit : 0
    const isDeploy = action.command === 'deploy'
    const result = await run([
      action.command,
      ...ADMIN,
      '--kit',
      kit ? 'second/sql' : 'sql',
      ...(isDeploy ? [] : ['--yes']),
    ])
    if (!isDeploy || !/Nothing was run, because these names are taken/.test(result.stderr)) assertExit(result, 0)
    await observe(kit)
  }

  await observe('user')
  for (const action of [...before, { kit: order[0], command: 'deploy' }, ...actions]) await act(action)
  // The kit that may never have been deployed goes first, and comes back for what the other one was still using.
  for (const kit of [order[1], ...order]) await act({ kit, command: 'teardown' })

  const left = [...account].filter(([id]) => makers.get(id) !== 'user')
  const names = [...account.values()].map(({ name }) => name)
  const isRoleInUse = (kitName) => ['ADMIN', 'PRODUCER', 'ANALYST'].some((role) => touched.has(`${kitName}_${role}`))
  const isUsers = (name) => [...account].some(([id, each]) => each.name === name && makers.get(id) === 'user')
  const producers = names.includes('ONE_PRODUCER') ? await sql('SHOW GRANTS OF ROLE ONE_PRODUCER') : []
  const hasOtherProducer = producers.some(({ grantee_name: name }) => name !== 'ONE_ADMIN' && isUsers(name))
  function isInTheWay([id, { kind, name }]) {
    if (touched.has(name)) return true
    const [own, other] = makers.get(id) === 0 ? ['ONE', second?.name] : [second.name, 'ONE']
    const isStore = ['DATABASE', 'SCHEMA'].includes(kind) || /\.EVENTS(_STALE_LOG)?$/.test(name)
    if (second?.isReleased && own === 'TWO' && (isStore || isRoleInUse(own))) return true
    // These serve the roles, and stay with one that the user has found another use for.
    if (['USER', 'WAREHOUSE', 'INTEGRATION'].includes(kind)) return isRoleInUse(own)
    if (own === 'ONE' && hasOtherProducer && /^D\.(S\.[AC]|PUBLIC\.B)$/.test(name)) return true
    const isSharedTable = name === 'D.S.A' && second?.tables?.[0].name === name
    if (kind !== 'DATABASE' && kind !== 'SCHEMA') return isSharedTable && isRoleInUse(other)
    const isBorn = (each) => each.endsWith('.PUBLIC') && !touched.has(each)
    const holdsSomething = names.some((each) => each.startsWith(`${name}.`) && !isBorn(each))
    return isBorn(name) || holdsSomething || isRoleInUse(other)
  }
  assert.deepEqual(
    left.filter((each) => !isInTheWay(each)),
    [],
  )
}

describe(`teardown drops only the kit's own, and all of it that nothing is in the way of (seed ${SEED})`, {
  concurrency: 2,
}, () => {
  for (const [index, each] of fc.sample(scenario, { seed: SEED, numRuns: RUNS }).entries()) {
    test(`scenario ${index}`, (t) =>
      play(t, SECONDS[index % SECONDS.length], each).catch((error) => {
        t.diagnostic(JSON.stringify(each))
        throw error
      }))
  }
})
