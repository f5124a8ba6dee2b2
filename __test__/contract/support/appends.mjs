// The ways to append, and the check of what an append claimed against what the destinations hold.
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { until, watch } from '../../support/setup.mjs'

const METHODS = [
  { name: 'appendRow', isOnNamed: true },
  { name: 'appendRows', isOnNamed: true, takesMany: true },
  { name: 'appendRowWithWait', isOnNamed: true },
  { name: 'appendRowsWithWait', takesMany: true },
  { name: 'appendJsonWithWait', takesJson: true },
  { name: 'appendRowToSpool', needsSpool: true },
  { name: 'appendRowsToSpool', needsSpool: true, takesMany: true },
]

/** The append methods of a kind. `append(channel, row, token)` gives one row to any of them. */
export const methodsOf = (kind) =>
  METHODS.filter(({ isOnNamed }) => isOnNamed || !kind.isNamed)
    .filter(({ needsSpool }) => !needsSpool || kind.hasSpool || kind.isFanOut)
    .map((method) => ({
      ...method,
      append: (channel, row, token) =>
        channel[method.name](method.takesJson ? JSON.stringify(row) : method.takesMany ? [row] : row, token),
    }))

export const FEEDS = {
  appendAll: (channel, rows) => channel.appendAll(rows),
  'a stream': (channel, rows) => pipeline(Readable.from(rows), channel.createWriteStream()),
}

/** Appends a row, and follows its promise as `watch` does. */
export const follow = (channel, row) => Object.assign(watch(channel.appendRowWithWait(row)), { id: row.id })

export const settled = (appends) => until(() => appends.every(({ state }) => state !== 'pending'))

/** Calls `append` with 0, 1, 2 and so on until it throws, and gives what the calls returned and the error. */
export function untilRefused(append) {
  const accepted = []
  while (accepted.length < 100_000) {
    try {
      accepted.push(append(accepted.length))
    } catch (error) {
      return { accepted, error }
    }
  }
  assert.fail('No append was refused')
}

/** The error of a fan-out's leg: `null` if it succeeded, and `undefined` if the error does not tell. */
const errorAt = (error, path) => path.reduce((outer, name) => (outer === null ? null : outer?.legs?.[name]), error)

/** Call it once nothing more can be delivered. A row that is said to be on its way must have arrived by then. */
export function assertTruthful(rig, appends) {
  for (const leg of rig.legs) {
    const held = new Set(leg.ids())
    for (const { id, state, error = null } of appends) {
      assert.notEqual(state, 'pending', `The append of row ${id} never settled`)
      for (const claim of new Set([error, errorAt(error, leg.path)])) {
        if (claim === undefined) continue
        const outcome = claim === null ? 'acknowledged' : claim.outcome
        assert.ok(['acknowledged', 'spooled', 'not-stored', 'unknown'].includes(outcome), `No outcome in ${claim}`)
        if (outcome === 'unknown') continue
        assert.equal(held.has(id), outcome !== 'not-stored', `Row ${id} was ${outcome}, but ${leg.name} says otherwise`)
      }
    }
  }
}
