// Named channels on the default pipe of EVENTS, over the bare REST client.
import assert from 'node:assert/strict'
import { connect, namedPath, ndjson, start } from './rest.mjs'

export function bodyOf(reply) {
  assert.equal(reply.status, 200, reply.text)
  return JSON.parse(reply.text)
}

/** Opens a channel. `write(id)` appends the row `{ id }` with that offset and the next continuation token. */
export async function openWriter(client, name = 'C', options = undefined) {
  const { next_continuation_token, channel_status } = bodyOf(await client.open(name, options))
  const writer = {
    opened: channel_status,
    token: next_continuation_token,
    async send(body, query, headers) {
      const path = namedPath(name, { continuationToken: writer.token, ...query })
      const reply = await client.append(body, { path, headers })
      if (reply.status === 200) writer.token = bodyOf(reply).next_continuation_token
      return reply
    },
    write: (id, query) => writer.send(ndjson({ id }), { startOffsetToken: id, endOffsetToken: id, ...query }),
    async status() {
      const { channel_name } = channel_status
      return bodyOf(await client.status('EVENTS-STREAMING', [channel_name])).channel_statuses[channel_name]
    },
  }
  return writer
}

/** An emulator that commits at once unless told otherwise, and a writer of the channel C. */
export async function startWriting(t, options) {
  const emulator = await start(t, { commitDelayMs: 0, ...options })
  const client = await connect(emulator)
  return { emulator, client, writer: await openWriter(client), ids: () => emulator.rows('EVENTS').map(({ id }) => id) }
}
