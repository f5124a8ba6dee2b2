CREATE TABLE IF NOT EXISTS default.SENSOR_READINGS (
  EVENT_ID String,
  DEVICE_ID String,
  READING_TS DateTime64(3, 'UTC'),
  TEMPERATURE Float64
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(READING_TS)
ORDER BY (DEVICE_ID, READING_TS)
-- Without this, a retried insert can land twice.
SETTINGS non_replicated_deduplication_window = 1000
