// A service's table, and the code that writes to it.
import { defineTable } from 'snowfeed'

export const Orders = defineTable(
  'SHOP.PUBLIC.ORDERS',
  {
    ORDER_ID: 'VARCHAR NOT NULL',
    AMOUNT: 'NUMBER(10,2)',
    PLACED_AT: 'TIMESTAMP_NTZ NOT NULL',
    IS_GIFT: 'BOOLEAN',
  },
  { key: 'ORDER_ID', time: 'PLACED_AT' },
)

/** `checkout` is what the shop's front end sends. */
export async function recordOrder(snowflake, checkout) {
  await snowflake.table(Orders).appendRowWithWait({
    ORDER_ID: checkout.id,
    AMOUNT: checkout.total,
    PLACED_AT: Date.now(),
    IS_GIFT: checkout.gift,
  })
}
