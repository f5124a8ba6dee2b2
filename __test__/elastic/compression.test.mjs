import assert from 'node:assert/strict'
import { test } from 'node:test'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { start } from '../support/setup.mjs'

const rows = [...sensorRows(1, 1000), { text: 'größe 語 😀' }]
const expected = rows.map((row) => JSON.stringify(row))
const plainBytes = Buffer.byteLength(`${expected.join('\n')}\n`)

async function send(t, compression) {
  const { channel, appends, lines } = await start(t, { compression })
  await channel.appendRowsWithWait(rows)
  assert.deepEqual(lines(), expected)
  return appends()[0]
}

for (const compression of [undefined, 'zstd', 'gzip']) {
  test(`compression ${compression ?? 'by default'} shrinks the body and states its full size`, async (t) => {
    const { headers, bodyBytes } = await send(t, compression)
    assert.equal(headers['content-encoding'], compression ?? 'zstd')
    assert.equal(headers['x-snowflake-uncompressed-content-length'], String(plainBytes))
    assert.ok(bodyBytes < plainBytes / 2)
  })
}

test('compression none sends the text as it is', async (t) => {
  const { headers, bodyBytes } = await send(t, 'none')
  assert.equal(headers['content-encoding'], undefined)
  assert.equal(bodyBytes, plainBytes)
})
