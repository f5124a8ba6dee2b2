import assert from 'node:assert/strict'
import { StreamingIngestError } from 'snowfeed'
import { listen, MIB, numbered, padded, range, thrown, until, watch } from '../support/setup.mjs'
import { CHEAP_BODIES } from '../support/size.mjs'
import { methodsOf, settled, untilRefused } from './support/appends.mjs'
import { forEachKind, guarantee } from './support/kinds.mjs'

const SMALL = { maxBufferedBytes: MIB }
const batchMethodsOf = (kind) => methodsOf(kind).filter(({ takesMany }) => takesMany)
const tokensOf = (details) => details.flatMap((detail) => detail.appendTokens)

function assertRefused(action, errorCode, name) {
  const error = thrown(action)
  assert.ok(error instanceof StreamingIngestError, `${name}: ${error}`)
  assert.match(error.errorCode, errorCode, name)
  assert.equal(error.retryable, error.errorCode === 'ReceiverSaturated', name)
  return error
}

/** The restart shows that nothing was left on disk either. */
async function assertOnlyStored(rig, close, ids) {
  await close()
  await rig.restart()
  rig.assertHolds(ids)
}

guarantee('1. A refusal throws synchronously and leaves nothing behind', () => {
  forEachKind('a bad row, by any method', async (rig) => {
    const { channel, close } = await rig.open()
    for (const { name, append, takesJson } of methodsOf(rig.kind)) {
      const rows = takesJson ? [[{ id: 9 }], null] : [[{ id: 9 }], null, { id: 9, at: new Date(Number.NaN) }]
      for (const row of rows) {
        assert.equal(assertRefused(() => append(channel, row), /^InvalidArgument$/, name).httpStatusCode, 400)
      }
    }
    await channel.appendRowWithWait({ id: 0 })
    await assertOnlyStored(rig, close, [0])
  })

  forEachKind('a bad row at the end of a large batch', async (rig) => {
    const { channel, close } = await rig.open()
    const rows = [...range(2000).map(() => padded(9)), 'not a row']
    channel.appendRow({ id: 0 })
    for (const { name } of batchMethodsOf(rig.kind)) assertRefused(() => channel[name](rows), /^InvalidArgument$/, name)
    channel.appendRow(padded(1))
    await assertOnlyStored(rig, close, [0, 1])
  })

  forEachKind('a full buffer, also for a batch that would fit in part', async (rig) => {
    // One leg of a fan-out may fill before another, and then the append fails later instead of throwing.
    const ofOneLeg = (error) => assert.equal(error.errorCode, 'FanOutError', error)
    for (const { name, append, takesMany } of methodsOf(rig.kind)) {
      const { channel, close } = await rig.open({ ...SMALL, ...CHEAP_BODIES })
      const [size, bytes] = takesMany ? [100, 3000] : [1, 100_000]
      const { accepted, error } = untilRefused((call) => {
        const rows = range(size).map(() => padded(`${name} ${call}`, bytes))
        return (takesMany ? channel[name](rows) : append(channel, rows[0]))?.catch(ofOneLeg)
      })
      assert.deepEqual([error.errorCode, error.httpStatusCode, error.retryable], ['ReceiverSaturated', 429, true], name)
      assert.ok(accepted.length * size * bytes > MIB / 2, `Only ${accepted.length} calls of ${name} fitted`)
      await close().catch(ofOneLeg)
      await Promise.all(accepted)
      await rig.restart()
      for (const leg of rig.legs) {
        const ids = leg.ids()
        const stored = range(accepted.length + 1).map((call) => ids.filter((id) => id === `${name} ${call}`).length)
        assert.equal(stored.pop(), 0, `${leg.name} holds rows of a refused ${name}`)
        const isWhole = (count) => count === size || (count === 0 && rig.kind.isFanOut)
        assert.ok(stored.every(isWhole), `${leg.name} holds ${stored} rows of each ${name}`)
      }
    }
  })

  forEachKind('an append that could never fit, which is not worth a retry', async (rig) => {
    const { channel, close } = await rig.open(SMALL)
    for (const { name, append, takesMany } of methodsOf(rig.kind)) {
      const action = takesMany
        ? () => channel[name](range(2000).map(() => padded(9)))
        : () => append(channel, padded(9, 2 * MIB))
      assert.match(assertRefused(action, /^InvalidArgument$/, name).message, /maxBufferedBytes/)
    }
    await channel.appendRowWithWait({ id: 0 })
    await assertOnlyStored(rig, close, [0])
  })

  forEachKind('a closed channel, from the moment that close is called', async (rig) => {
    const { channel, close } = await rig.open()
    function assertClosed() {
      for (const { name, append } of methodsOf(rig.kind)) {
        assert.equal(assertRefused(() => append(channel, { id: 9 }), /^Closed/, name).httpStatusCode, 409)
      }
    }
    channel.appendRow({ id: 0 })
    const closing = close()
    assertClosed()
    await closing
    assertClosed()
    await assertOnlyStored(rig, close, [0])
  })
})

guarantee('2. A row is captured during the call, and every call gets a promise that settles once', () => {
  forEachKind('a row that changes after the call arrives as it was', async (rig) => {
    const { channel, close } = await rig.open()
    const expected = []
    for (const [id, { name, takesMany, takesJson }] of methodsOf(rig.kind).entries()) {
      const row = { id, nested: { list: [1] }, bytes: Buffer.from('abc'), at: new Date(0), long: 'é'.repeat(5000) }
      expected.push(JSON.stringify({ ...row, bytes: 'YWJj' }))
      const [rows, json] = [[row], Buffer.from(expected.at(-1))]
      channel[name](takesJson ? json : takesMany ? rows : row)
      Object.assign(row, { id: 99, long: '', extra: true })
      row.nested.list.push(2)
      row.bytes.fill(0)
      row.at.setTime(1)
      rows.push({ id: 99 })
      json.fill(0)
    }
    await close()
    for (const leg of rig.legs) assert.deepEqual(leg.lines().sort(), expected)
  })

  forEachKind('each promise is its own, and resolves only once every destination holds its row', async (rig) => {
    const { channel } = await rig.open()
    const outage = rig.cause('outage', rig.legs.slice(-1))
    const methods = methodsOf(rig.kind).filter(({ name }) => name.endsWith('WithWait'))
    const promises = numbered(50).map((row) => methods[row.id % methods.length].append(channel, row, 'the same token'))
    assert.equal(new Set(promises.filter((promise) => promise instanceof Promise)).size, 50)
    const isHeld = (id) => rig.legs.every((leg) => leg.ids().includes(id))
    const results = Promise.all(promises.map((promise, id) => promise.then((value) => [value, isHeld(id)])))
    await outage.struck(2)
    outage.end()
    assert.deepEqual(await results, Array(50).fill([undefined, true]))
    rig.assertHolds(range(50))
  })

  forEachKind(
    'the handlers hear of each token once, and agree with its promise',
    { needs: 'handlers' },
    async (rig) => {
      const { channel, close } = await rig.open()
      const { successes, errors } = listen(channel)
      const append = (ids) => ids.map((id) => watch(channel.appendRowWithWait({ id }, id)))
      thrown(() => channel.appendRows([{ id: 9 }, null], 'refused'))
      const stored = append([0, 1])
      await settled(stored)
      const refusal = rig.cause('refusal')
      const refused = append([2, 3])
      await settled(refused)
      refusal.end()
      const outage = rig.cause('outage')
      const abandoned = append([4, 5])
      await outage.struck()
      await close({ waitForFlush: false })
      await until(() => tokensOf(errors).length >= 4)
      await settled(abandoned)
      assert.deepEqual(
        [tokensOf(successes).sort(), tokensOf(errors).sort()],
        [
          [0, 1],
          [2, 3, 4, 5],
        ],
      )
      assert.deepEqual(
        [...stored, ...refused, ...abandoned].map(({ state }) => state),
        [...Array(2).fill('resolved'), ...Array(4).fill('rejected')],
      )
    },
  )
})
