CREATE TABLE IF NOT EXISTS default.ORDERS (
  ORDER_ID String,
  AMOUNT Decimal(10, 2),
  PLACED_AT DateTime64(3, 'UTC')
)
-- A crash or a rebalance can send an order again. This engine merges the copies, and SELECT ... FINAL never sees them.
ENGINE = ReplacingMergeTree
ORDER BY ORDER_ID
