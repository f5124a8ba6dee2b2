import { defineTable } from 'snowfeed'
import { startConnection } from '../support/connections.mjs'

export const Orders = defineTable(
  'SHOP.PUBLIC.ORDERS',
  { ORDER_ID: 'VARCHAR NOT NULL', AMOUNT: 'NUMBER(10,2)', PLACED_AT: 'TIMESTAMP_NTZ', ITEMS: 'ARRAY' },
  { key: 'ORDER_ID', time: 'PLACED_AT' },
)

/** A declared table's channel. The emulator is not told of the columns, so `lines` is what went over the wire. */
export async function startDeclared(t, definition = Orders, options = undefined) {
  const started = await startConnection(t, options)
  const lines = () => started.emulator.rows(definition.name, { raw: true })
  return { ...started, channel: started.connection.table(definition), lines }
}
