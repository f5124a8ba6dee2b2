// The servers behind the channels. Each tells what it holds, and can be made to give every kind of trouble:
//   outage     a passing fault, and nothing is stored
//   block      the table or pipe is missing or forbidden
//   refusal    the rows themselves are refused
//   poison     only a row from `poisoned` is refused
//   lostReply  the rows are stored, and the answer is a passing fault
//   silence    the rows are stored, and no answer comes
// `cause(trouble, onStrike)` gives the function that ends it.
import { exception, mockClickHouse } from '../../support/clickhouse.mjs'
import { isCall, PIPE } from '../../support/files.mjs'
import { emulate, incompressible, TARGET } from '../../support/setup.mjs'

/** Every refusal quotes this, as a real server quotes the value that it could not take. */
export const PRIVATE_VALUE = 'alice-4111'
const COMPLAINT = `Cannot cast '${PRIVATE_VALUE}'`
const POISON_BYTES = 50_000

export const poisoned = (id) => ({ id, poison: incompressible(POISON_BYTES) })

function strike(emulator, { when = () => true, ...fault }, onStrike) {
  const counted = (request) => when(request) && Boolean(onStrike() ?? true)
  return emulator.fault({ ...fault, when: counted, times: Infinity })
}

function onEmulator(emulator) {
  const { private_key, personal_access_token, oauth_client_secret, oauth_refresh_token } = emulator.properties
  const bearers = () => emulator.requests.flatMap(({ headers }) => headers.authorization?.split(' ').at(-1) ?? [])
  return {
    emulator,
    url: emulator.url,
    lines: () => emulator.rows(TARGET.tableName, { raw: true }),
    secrets: () => [
      private_key.split('\n')[3],
      personal_access_token,
      oauth_client_secret,
      oauth_refresh_token,
      ...bearers(),
    ],
  }
}

async function snowflake(t) {
  const emulator = await emulate(t)
  const faults = {
    outage: { status: 503, body: { message: COMPLAINT } },
    block: { status: 404, body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED', message: COMPLAINT } },
    refusal: { status: 400, body: { code: 'ERR_REFUSED', message: COMPLAINT } },
    poison: { status: 413, when: (request) => request.bodyBytes >= POISON_BYTES },
    lostReply: { status: 503, stage: 'after' },
    silence: { hang: true, stage: 'after' },
  }
  return {
    ...onEmulator(emulator),
    options: { ...TARGET, properties: emulator.properties },
    cause: (trouble, onStrike) => strike(emulator, faults[trouble], onStrike),
  }
}

async function snowpipe(t) {
  let rejectRow
  const emulator = await emulate(t, { rejectRow: (row) => rejectRow?.(row) })
  const faults = {
    outage: { status: 503, body: { message: COMPLAINT } },
    block: { status: 403, body: { message: COMPLAINT } },
    lostReply: { status: 503, stage: 'after', when: isCall('insertFiles') },
    silence: { hang: true, stage: 'after', when: isCall('insertFiles') },
  }
  function cause(trouble, onStrike) {
    if (faults[trouble]) return strike(emulator, { on: 'files', ...faults[trouble] }, onStrike)
    rejectRow = (row) => {
      if (trouble === 'poison' && !row.poison) return undefined
      onStrike()
      return COMPLAINT
    }
    return () => {
      rejectRow = undefined
    }
  }
  const options = { ...PIPE, properties: emulator.properties, stageDir: emulator.stageDir, maxAgeMs: 20 }
  return { ...onEmulator(emulator), options, cause }
}

async function clickhouse(t) {
  const server = await mockClickHouse(t)
  const password = 'hunter2-of-clickhouse'
  const answers = {
    outage: () => exception(241, 500, COMPLAINT),
    block: () => exception(60, 404, COMPLAINT),
    refusal: () => exception(27, 400, `${COMPLAINT} (at row 1)`),
    poison: ({ body }) => (body.includes('"poison"') ? answers.refusal() : undefined),
    lostReply(_, store) {
      store()
      return { status: 504, body: 'Gateway timeout' }
    },
    silence(_, store) {
      store()
      return new Promise(() => {})
    },
  }
  function cause(trouble, onStrike) {
    server.answer = (request, store) => {
      const reply = answers[trouble](request, store)
      if (reply) onStrike()
      return reply
    }
    return () => {
      server.answer = undefined
    }
  }
  return {
    url: server.options.url,
    options: { ...server.options, database: 'db', table: 'events', password, lingerMs: 20 },
    lines: server.lines,
    secrets: () => [password],
    cause,
  }
}

export const startDestination = (t, type) => ({ clickhouse, files: snowpipe })[type]?.(t) ?? snowflake(t)
