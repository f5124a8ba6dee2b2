// A bad event fails alone, and so does one that the user's functions cannot handle.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { defineTable } from 'snowfeed'
import { captureLogs } from '../support/setup.mjs'
import { countsOf, Events, KEY, nested, startCollector, track } from './support.mjs'

const SECRET = 'hunter2'
const BAD_EVENTS = [
  [SECRET, /must be an object/],
  [[track(SECRET)], /must be an object/],
  [track('no type', { type: SECRET }), /type must be one of track, page/],
  [track('no user', { userId: '', event: SECRET }), /a userId or an anonymousId/],
  [track('no name', { event: null }), /name in event/],
  [track('no group', { type: 'group' }), /groupId/],
  [track('no previous', { type: 'alias' }), /previousId/],
  [track('odd user', { userId: { [SECRET]: 1 } }), /userId must be a string/],
  [track('odd properties', { properties: SECRET }), /properties must be an object/],
  [track('odd context', { context: [SECRET] }), /context must be an object/],
  ...[SECRET, '2026-02-30T00:00:00Z', 1_700_000_000, {}].map((timestamp) => [
    track('odd time', { timestamp }),
    /timestamp must/,
  ]),
  [JSON.parse(`{"${SECRET}":${nested(64)}}`), /64 levels deep/],
]

test('the rest of a batch is stored, and each bad event is named, counted and logged without its content', async (t) => {
  const logs = captureLogs(t)
  const { batch, ids } = await startCollector(t, { options: { writeKeys: { mixed: KEY } } })
  const { status, body } = await batch([track('first'), ...BAD_EVENTS.map(([event]) => event), track('last')])
  assert.deepEqual([status, body.success, ids()], [200, true, ['first', 'last']])
  assert.equal(body.rejected.length, BAD_EVENTS.length)
  for (const [at, [event, reason]] of BAD_EVENTS.entries()) {
    assert.deepEqual([body.rejected[at].index, body.rejected[at].messageId], [at + 1, event.messageId])
    assert.match(body.rejected[at].error, reason)
  }
  assert.deepEqual(countsOf('mixed'), { accepted: 2, rejected: BAD_EVENTS.length, dropped: 0, retry: 0 })
  assert.equal(logs.filter(({ message }) => /rejected an event. timestamp/.test(message)).length, 1)
  assert.doesNotMatch(JSON.stringify(logs), /hunter2|web-key|no user/)
})

test('a request with nothing good in it gets a 400, and an empty batch a 200', async (t) => {
  const { post, batch, ids } = await startCollector(t)
  for (const answer of [await post('/v1/track', { event: 'E' }), await batch([track('1', { userId: null })])]) {
    assert.deepEqual([answer.status, answer.body.success], [400, false])
    assert.match(answer.body.error, /a userId or an anonymousId/)
  }
  assert.deepEqual([(await batch([])).status, ids()], [200, []])
})

test('transform changes a row, drops it, or fails it alone', async (t) => {
  const logs = captureLogs(t)
  function transform(row) {
    if (row.ID === 'throws') throw new Error(`${SECRET}\n    at ${SECRET}`)
    if (row.ID === 'misfit') return { ...row, [SECRET]: 1 }
    return row.ID === 'bot' ? null : { ...row, USER_ID: 'masked' }
  }
  const { batch, rows } = await startCollector(t, { options: { writeKeys: { transformed: KEY }, transform } })
  const { status, body } = await batch(['misfit', 'a', 'bot', 'throws', 'b'].map((id) => track(id)))
  assert.equal(status, 200)
  assert.deepEqual(body.rejected, [
    { index: 0, messageId: 'misfit', error: 'Its row does not fit the table. See hunter2.' },
    { index: 3, messageId: 'throws', error: 'The transform function threw for it.' },
  ])
  assert.deepEqual(
    rows()
      .map(({ ID, USER_ID }) => `${ID} ${USER_ID}`)
      .sort(),
    ['a masked', 'b masked'],
  )
  assert.equal(logs.find(({ message }) => /does not fit/.test(message)).fields.column, 'one that transform added')
  assert.deepEqual(countsOf('transformed'), { accepted: 2, rejected: 2, dropped: 1, retry: 0 })
  assert.match(logs.find(({ level }) => level === 'error').message, /threw at transform .*bad-events\.test\.mjs:\d+/)
  assert.doesNotMatch(JSON.stringify(logs), /hunter2/)
})

test('a function chooses the channel of each row', async (t) => {
  const Pages = defineTable('PAGES', Events.columns)
  const options = (connection) => ({ channel: (row) => connection.table(row.TYPE === 'page' ? Pages : Events) })
  const { batch, ids, emulator, connection } = await startCollector(t, { options, tuning: { emulator: {} } })
  assert.equal((await batch([track('1'), track('2', { type: 'page' }), track('3')])).status, 200)
  assert.deepEqual([ids(), emulator.rows('PAGES').map(({ ID }) => ID)], [['1', '3'], ['2']])

  await connection.close()
  assert.equal((await batch([track('4')])).status, 503, 'a closed connection is not the fault of the event')
})

test('a mistake that would cost every event makes the senders keep them', async (t) => {
  const mistakes = [
    { transform: () => {} },
    { transform: async (row) => row },
    { transform: () => Promise.reject(new Error(SECRET)) },
    { channel: () => 'EVENTS' },
  ]
  const logs = captureLogs(t)
  for (const options of mistakes) {
    const { batch, ids } = await startCollector(t, { options })
    assert.deepEqual([(await batch([track('1')])).status, ids()], [503, []])
  }
  assert.match(logs.map(({ message }) => message).join(), /transform function must give a row or null/)
})
