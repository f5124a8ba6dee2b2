import type { ColumnType, TableDesign } from '../../sql/design'
import { CLICKSTREAM, SENSORS } from '../../sql/templates'
import type { Source } from './source'

const TYPES: Partial<Record<ColumnType, string>> = {
  FLOAT: 'number',
  TIMESTAMP_TZ: 'Date | string',
  VARIANT: 'Record<string, unknown>',
}

function template(
  tableName: string,
  design: TableDesign,
  required: string[],
  examples: Record<string, string>,
): Source {
  const fields = design.columns.map(({ name, type }) => {
    const isOptional = !required.includes(name)
    return {
      name,
      type: `${TYPES[type] ?? 'string'}${isOptional ? ' | null' : ''}`,
      columnType: type,
      isOptional,
      example: examples[name],
    }
  })
  return { tableName, design, fields, notes: [] }
}

export const TEMPLATES = {
  sensors: template('SENSOR_READINGS', SENSORS, ['EVENT_ID', 'DEVICE_ID', 'READING_TS'], {
    EVENT_ID: 'randomUUID()',
    DEVICE_ID: "'sensor-00001'",
    DEVICE_TYPE: "'thermostat'",
    FACILITY_ID: "'FAC-AMS-01'",
    READING_TS: 'new Date()',
    TEMPERATURE: '21.5',
    HUMIDITY: '40',
    PRESSURE: '1013',
    VIBRATION: '0.2',
    BATTERY_PCT: '87',
    METADATA: "{ firmware: '2.5.0' }",
  }),
  clickstream: template('CLICKSTREAM_EVENTS', CLICKSTREAM, ['EVENT_ID', 'EVENT_TYPE', 'EVENT_TS'], {
    EVENT_ID: 'randomUUID()',
    EVENT_TYPE: "'page_view'",
    EVENT_TS: 'new Date()',
    USER_ID: "'user-1'",
    SESSION_ID: "'session-1'",
    PAGE_URL: "'https://example.com/'",
    PROPERTIES: "{ locale: 'en' }",
  }),
}
