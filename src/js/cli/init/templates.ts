import { TEMPLATES, type TemplateName } from '../../sql/templates'
import type { Starter } from './starter'

const EXAMPLES: Record<TemplateName, Record<string, string>> = {
  sensors: {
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
  },
  clickstream: {
    EVENT_ID: 'randomUUID()',
    EVENT_TYPE: "'page_view'",
    EVENT_TS: 'new Date()',
    USER_ID: "'user-1'",
    SESSION_ID: "'session-1'",
    PAGE_URL: "'https://example.com/'",
    PROPERTIES: "{ locale: 'en' }",
  },
  segment: {
    ID: 'randomUUID()',
    TYPE: "'track'",
    EVENT: "'Order Completed'",
    USER_ID: "'user-1'",
    ANONYMOUS_ID: "'visitor-1'",
    TIMESTAMP: 'new Date()',
    RECEIVED_AT: 'new Date()',
    PROPERTIES: '{ revenue: 9.99 }',
    SOURCE: "'producer'",
  },
}

export function fromTemplate(template: TemplateName): Starter {
  const { summaries: _, ...table } = TEMPLATES[template]
  return { ...table, template, examples: Object.entries(EXAMPLES[template]), notes: [] }
}
