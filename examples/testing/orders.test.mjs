// The service's own test. Run it with `npx vitest run`.
import { connect } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import { afterAll, afterEach, expect, test, vi } from 'vitest'
import { Orders, recordOrder } from './orders.mjs'

const emulator = await startEmulator({ tables: [Orders] })
const snowflake = connect({ properties: emulator.properties })

afterEach(() => {
  vi.useRealTimers()
  emulator.reset()
})

afterAll(async () => {
  await snowflake.close()
  await emulator.close()
})

test('an order lands with the time at which it was placed', async () => {
  vi.useFakeTimers({ now: new Date('2024-05-01T12:00:00Z') })
  await recordOrder(snowflake, { id: 'a1', total: 19.99, gift: 1 })
  expect(emulator.rows('ORDERS')).toEqual([
    { ORDER_ID: 'a1', AMOUNT: 19.99, PLACED_AT: '2024-05-01T12:00:00.000Z', IS_GIFT: true },
  ])
})

test('a total with a currency sign is caught before it is sent', async () => {
  await expect(recordOrder(snowflake, { id: 'a2', total: '$19.99' })).rejects.toMatchObject({
    errorCode: 'InvalidArgument',
    column: 'AMOUNT',
  })
  expect(emulator.rows('ORDERS')).toEqual([])
})

test('code that skips the declaration is caught by the emulator', async () => {
  const undeclared = connect({ properties: emulator.properties })
  // Like Snowflake, the emulator acknowledges the row, and then drops it.
  await undeclared.table('SHOP.PUBLIC.ORDERS').appendRowWithWait({ ORDER_ID: 'a3', PLACED_AT: new Date(), IS_GIFT: 1 })
  await undeclared.close()
  expect(emulator.rejectedRows('ORDERS')).toMatchObject([{ row: { ORDER_ID: 'a3' }, column: 'IS_GIFT' }])
})
