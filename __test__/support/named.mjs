import assert from 'node:assert/strict'
import { startMock } from './mock.mjs'
import { connect, emulate, rejection, TARGET } from './setup.mjs'

export const NAME = 'ORDERS'
/** Most of these tests only wait. The timeout makes a stuck channel fail its test instead of hanging it. */
export const SIDE_BY_SIDE = { concurrency: true, timeout: 120_000 }

export const open = async (client, name = NAME) => (await client.openChannel({ name })).channel

/** An emulator, a client of it and one open Named channel. */
export async function startNamed(t, { emulator: emulatorOptions, ...options } = {}) {
  const emulator = await emulate(t, emulatorOptions)
  const client = await connect(t, emulator.properties, options)
  const requests = (kind) => emulator.requests.filter((request) => request.kind === kind)
  return {
    emulator,
    client,
    channel: await open(client),
    requests,
    appends: () => requests('append'),
    /** The `id` of every committed row, in the table's order. */
    ids: () => emulator.rows(TARGET.tableName).map((row) => row.id),
    /** Opens the same name from another client. */
    rival: async () => open(await connect(t, emulator.properties)),
  }
}

export const offsetOf = (id) => `offset-${id}`

/** Appends the row `id` and resolves when it is committed. */
export const commit = (channel, id) => channel.appendRowWithWait({ id }, offsetOf(id))

/** Appends the row `id` in a request of its own and resolves when the service has accepted it. */
export async function send(channel, id, offset = offsetOf(id)) {
  await channel.appendRow({ id }, offset)
  await channel.waitForFlush()
}

export const committed = (channel, id, wait) => channel.waitForCommit((token) => token === offsetOf(id), wait)

/** Makes the next `times` appends stay uncommitted until a reopen discards them. */
export const holdCommits = (emulator, times = 1) => emulator.fault({ commitDelayMs: Infinity, times })

/** Checks that the channel failed and that its error names the last offset known to be committed. */
export async function assertInvalid(promise, lastOffset) {
  const error = await rejection(promise)
  assert.deepEqual([error.errorCode, error.httpStatusCode], ['InvalidChannelError', 409], error.message)
  if (lastOffset) assert.ok(error.message.includes(lastOffset), error.message)
  return error
}

/** The channel has an accepted row, `offset-1`, that a rival's open discards. */
export async function evicted(t) {
  const named = await startNamed(t)
  await commit(named.channel, 0)
  holdCommits(named.emulator)
  const failed = assertInvalid(commit(named.channel, 1), offsetOf(0))
  await named.channel.waitForFlush()
  named.emulator.fault({ on: 'open', loseUncommitted: true })
  return { ...named, failed, other: await named.rival() }
}

export const namesIn = (request) => JSON.parse(request.body).channel_names

/**
 * A scripted service that commits each append at once. `offsets` holds each channel's committed offset.
 * Bodies go uncompressed unless `options` say otherwise.
 */
export async function startNamedMock(t, options) {
  const offsets = new Map()
  const parsed = new Map()
  const nameOf = (request) => decodeURIComponent(request.path.match(/channels\/([^/]+)/)[1])
  const statusOf = (name) => ({
    channel_name: name,
    channel_status_code: 'SUCCESS',
    last_committed_offset_token: offsets.get(name) ?? null,
  })
  const usual = {
    open: (request) => ({ body: { next_continuation_token: '0_0', channel_status: statusOf(nameOf(request)) } }),
    append(request) {
      const name = nameOf(request)
      if (request.query.endOffsetToken) offsets.set(name, request.query.endOffsetToken)
      parsed.set(name, (parsed.get(name) ?? 0) + 1)
      return { body: { next_continuation_token: `0_${parsed.get(name)}` } }
    },
    status: (request) => ({
      body: { channel_statuses: Object.fromEntries(namesIn(request).map((name) => [name, statusOf(name)])) },
    }),
  }
  const mock = await startMock(t, { ...usual })
  const client = await connect(t, mock.properties, { compression: 'none', ...options })
  return { mock, client, usual, offsets }
}

/** Gives `replies` to the next requests of a kind, then goes back to the present answer. */
export function answerNext(mock, kind, ...replies) {
  const usual = mock.script[kind]
  mock.script[kind] = (request) => replies.shift() ?? usual(request)
}
