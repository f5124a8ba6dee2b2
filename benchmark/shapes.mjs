// The rows that every contestant gets: five shapes, each the same for the same seed.
import { seededRandom, sensorRows } from '../examples/sensors/readings.mjs'

// More than the largest request, so that no compressor sees a row twice.
const POOL_BYTES = 17_000_000
const START_MS = Date.UTC(2025, 0, 1)
const WORDS = `account batch cache cart checkout client commit config connection customer deadline delivery gateway
  handler index inventory invoice lease lookup order partition payment pool price product queue refund replica request
  retry review router search session shard shipping snapshot stream timeout token upstream worker`.split(/\s+/)
const TITLES = ['Running shoes', 'Größentabelle', 'Café crème', '新着アイテム', 'Корзина', '오늘의 특가', 'Gifts 🎁']
const CITIES = ['Austin', 'São Paulo', 'München', '東京', 'Kraków', 'Leeds']
const BROWSERS = [
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36',
  'Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148',
  'Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0',
]

function dice(seed) {
  const random = seededRandom(seed)
  const below = (limit) => Math.floor(random() * limit)
  const pick = (choices) => choices[below(choices.length)]
  const hex32 = () => (2 ** 32 + below(2 ** 32)).toString(16).slice(1)
  return {
    below,
    pick,
    chance: (probability) => random() < probability,
    hex: (digits) => Array.from({ length: digits / 8 }, hex32).join(''),
    words: (count, separator) => Array.from({ length: count }, () => pick(WORDS)).join(separator),
  }
}

const timestamp = (index) => new Date(START_MS + index * 7).toISOString()

// Parsing gives flat strings, as a socket or a queue does. Freshly concatenated ones are ropes.
const parsed = (value) => JSON.parse(JSON.stringify(value))

function* sensor(seed) {
  for (const row of sensorRows(seed)) yield parsed(row)
}

function* clickstream(seed) {
  const { below, pick, chance, hex, words } = dice(seed)
  const url = () => `https://shop.example.com/${words(2 + below(4), '/')}?q=${words(3, '+')}&click_id=${hex(48)}`
  for (let index = 0; ; index++) {
    yield parsed({
      event_id: hex(32),
      event: pick(['page_view', 'click', 'scroll', 'add_to_cart', 'search']),
      time: timestamp(index),
      session_id: hex(16),
      user_id: chance(0.6) ? below(5_000_000) : undefined,
      url: url(),
      referrer: chance(0.5) ? url() : undefined,
      title: `${pick(TITLES)} | ${words(2, ' ')}`,
      user_agent: pick(BROWSERS),
      viewport: { width: 320 + below(2200), height: 480 + below(1000) },
      city: chance(0.8) ? pick(CITIES) : undefined,
      campaign: chance(0.3) ? { source: pick(WORDS), name: words(3, '_') } : undefined,
      cart_value: chance(0.15) ? below(50_000) / 100 : undefined,
      consented: chance(0.9),
    })
  }
}

function* logs(seed) {
  const { below, pick, chance, hex, words } = dice(seed)
  const frame = () => `    at ${words(2, '.')} (/srv/app/${words(3, '/')}.js:${below(900)}:${below(80)})`
  const event = () => `${words(6, ' ')} id="${hex(16)}" elapsed=${below(5000)}ms`
  for (let index = 0; ; index++) {
    const lines = Array.from({ length: 20 + below(9) }, () => (chance(0.5) ? frame() : event()))
    yield parsed({
      time: timestamp(index),
      level: pick(['debug', 'info', 'info', 'warn', 'error']),
      service: pick(WORDS),
      host: `node-${below(200)}`,
      trace_id: hex(32),
      message: lines.join('\n'),
    })
  }
}

function* wide(seed) {
  const { below, pick, chance, hex } = dice(seed)
  const kinds = [
    () => below(1_000_000),
    () => below(1_000_000) / 100,
    () => pick(WORDS),
    () => chance(0.5),
    () => (chance(0.3) ? null : hex(8)),
  ]
  const columns = Array.from({ length: 150 }, (_, index) => `${pick(WORDS).toUpperCase()}_${index}`)
  // JSON.parse turns an object this wide into a hash table. A literal, as database drivers compile, does not.
  const toRow = new Function('values', `return { ${columns.map((name, index) => `${name}: values[${index}]`)} }`)
  for (;;) yield toRow(parsed(columns.map((_, index) => kinds[index % kinds.length]())))
}

function* idKeys(seed) {
  const { below, hex } = dice(seed)
  const item = () => [`sku_${hex(8)}`, { quantity: 1 + below(20), price: below(50_000) / 100 }]
  for (let index = 0; ; index++) {
    const items = Object.fromEntries(Array.from({ length: 4 + below(13) }, item))
    yield parsed({ order_id: hex(16), time: timestamp(index), items })
  }
}

/** `rows(seed)` yields rows without end. */
export const SHAPES = {
  sensor: { title: 'Sensor', rows: sensor },
  clickstream: { title: 'Clickstream', rows: clickstream },
  logs: { title: '2 KB logs', rows: logs },
  wide: { title: '150 columns', rows: wide },
  'id-keys': { title: 'Ids as keys', rows: idKeys },
}

/** Builds rows ahead. `next()` cycles through them, and `rowBytes` is their mean size as NDJSON. */
export function buildPool(shape, { seed = 1, poolBytes = POOL_BYTES } = {}) {
  const rows = []
  let bytes = 0
  for (const row of SHAPES[shape].rows(seed)) {
    rows.push(row)
    bytes += Buffer.byteLength(JSON.stringify(row)) + 1
    if (bytes >= poolBytes) break
  }
  let position = 0
  const next = () => {
    if (position === rows.length) position = 0
    return rows[position++]
  }
  return { rows, rowBytes: bytes / rows.length, next }
}
