// Segment's and RudderStack's Node libraries, with nothing changed but their URL.
import assert from 'node:assert/strict'
import { KEY } from '../collector/support.mjs'
import { assertStops, collectProject, idsIn, TABLE } from '../support/collect.mjs'
import { incompressible, outage, range, until } from '../support/setup.mjs'
import { loadPeer } from './installed.mjs'
import { isolatedTests } from './isolated.mjs'

const PROPERTIES = { text: 'größe\n😀', list: [1.5, null, { deep: true }] }
const PAST = new Date('2020-02-03T04:05:06.789Z')

/** Each gives `send(type, event)`, which resolves with the library's own error for that event, if it has one. */
const LIBRARIES = {
  Segment(url, writeKey = KEY) {
    const { Analytics } = loadPeer('trackers', '@segment/analytics-node')
    const analytics = new Analytics({ writeKey, host: url, flushInterval: 20 }).on('error', () => {})
    return (type, event) =>
      new Promise((resolve) =>
        analytics[type](event, (error, context) => resolve(error ?? context.failedDelivery()?.reason)),
      )
  },
  RudderStack(url, writeKey = KEY) {
    const Analytics = loadPeer('trackers', '@rudderstack/rudder-sdk-node')
    const analytics = new Analytics(writeKey, {
      dataPlaneUrl: url,
      flushInterval: 20,
      logLevel: 'error',
      errorHandler() {},
    })
    return (type, event) => new Promise((resolve) => analytics[type](event, (error) => resolve(error ?? undefined)))
  },
}

const scenariosOf = (name, open) => ({
  async [`${name}: events of all six types arrive whole`](t) {
    const { emulator, start } = await collectProject(t)
    const collector = await start()
    const send = open(collector.url)
    const common = { userId: 'u1', anonymousId: 'a1', context: { locale: 'de' }, timestamp: PAST }
    const cases = {
      track: [
        { event: 'Paid', properties: PROPERTIES },
        { EVENT: 'Paid', PROPERTIES },
      ],
      page: [
        { name: 'Home', category: 'Shop', properties: PROPERTIES },
        { NAME: 'Home', PROPERTIES: { ...PROPERTIES, category: 'Shop' } },
      ],
      screen: [
        { name: 'Cart', properties: PROPERTIES },
        { NAME: 'Cart', PROPERTIES },
      ],
      identify: [{ traits: PROPERTIES }, { TRAITS: PROPERTIES }],
      group: [
        { groupId: 'g1', traits: PROPERTIES },
        { GROUP_ID: 'g1', TRAITS: PROPERTIES },
      ],
      alias: [{ previousId: 'p1' }, { PREVIOUS_ID: 'p1' }],
    }
    const errors = await Promise.all(
      Object.entries(cases).map(([type, [event]]) => send(type, { ...common, ...event, messageId: type })),
    )
    assert.deepEqual(errors.filter(Boolean), [])
    assert.ok(await open(collector.url, 'wrong')('track', { userId: 'u1', event: 'Lost' }), 'a wrong key is reported')
    await assertStops(collector)

    assert.equal(emulator.rows(TABLE).length, 6)
    for (const { TIMESTAMP, ORIGINAL_TIMESTAMP, SENT_AT, RECEIVED_AT, CONTEXT, ANONYMOUS_ID, ...row } of emulator.rows(
      TABLE,
    )) {
      assert.deepEqual(row, { ID: row.TYPE, TYPE: row.TYPE, USER_ID: 'u1', SOURCE: 'web', ...cases[row.TYPE][1] })
      assert.equal(Date.parse(TIMESTAMP), PAST.getTime() + Date.parse(RECEIVED_AT) - Date.parse(SENT_AT))
      assert.deepEqual([CONTEXT.locale, CONTEXT.ip, typeof ORIGINAL_TIMESTAMP], ['de', undefined, 'string'])
      assert.match(CONTEXT.library.name, /analytics-node/)
      // Segment's library leaves it out of an alias.
      if (row.TYPE !== 'alias') assert.equal(ANONYMOUS_ID, 'a1')
    }
  },

  async [`${name}: through an outage and a killed collector, no event that it reported as sent is lost`](t) {
    const { emulator, start } = await collectProject(t)
    const first = await start()
    const send = open(first.url)
    const [delivered, pending] = [[], []]
    let isSending = true
    async function keepSending(sender) {
      for (let count = 0; isSending; count++) {
        const messageId = `${sender}-${count}`
        if (!(await send('track', { messageId, userId: 'u1', event: 'Clicked' }))) delivered.push(messageId)
      }
    }
    const deliversMore = (count, before = delivered.length) => until(() => delivered.length > before + count)
    pending.push(...range(50).map(keepSending))
    await deliversMore(200)
    const endOutage = outage(emulator)
    await deliversMore(500)
    await first.stop('SIGKILL')
    const second = await start(['--port', new URL(first.url).port])
    await deliversMore(200)
    isSending = false
    await Promise.all(pending)

    const missing = (stored = new Set(idsIn(emulator))) => delivered.filter((id) => !stored.has(id))
    assert.ok(missing().length >= 500)
    endOutage()
    await until(() => missing().length === 0)
    await assertStops(second)
  },

  async [`${name}: it retries while the spool is full`](t) {
    const { emulator, start } = await collectProject(t, ['--spool-mib', '2'])
    const [collector, endOutage] = [await start(), outage(emulator)]
    const send = open(collector.url)
    const event = (id) => ({
      messageId: `${id}`,
      userId: 'u1',
      event: 'Large',
      properties: { pad: incompressible(15_000) },
    })
    const sending = Promise.all(range(200).map((id) => send('track', event(id))))
    await until(async () => /status="503"/.test((await collector.request('/metrics')).body))
    endOutage()
    assert.deepEqual((await sending).filter(Boolean), [])
    await assertStops(collector)
    assert.equal(new Set(idsIn(emulator)).size, 200)
  },
})

const scenarios = Object.entries(LIBRARIES).map(([name, open]) => scenariosOf(name, open))
await isolatedTests(import.meta.url, 'trackers', Object.assign({}, ...scenarios))
