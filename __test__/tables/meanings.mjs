// Arbitrary `{ type, value, meant }`: a meaning is drawn first, and then one of its spellings. `meant` is what the table
// must store, in the form that `meaningOf` gives, or `REFUSED` where the table of types says that a column refuses it.
import fc from 'fast-check'

export const REFUSED = Symbol('refused')

const spelt = (spellings, rest) => fc.constantFrom(...spellings).map((value) => ({ value, ...rest }))
const magnitude = (integer) => (integer < 0n ? -integer : integer)

function decimalText(units, places) {
  const digits = String(magnitude(units)).padStart(places + 1, '0')
  return `${units < 0n ? '-' : ''}${places > 0 ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits}`
}

const digitsOf = (length) =>
  fc.string({ unit: fc.constantFrom(...'0123456789999'), minLength: length, maxLength: length })

const number = fc
  .record({
    precision: fc.integer({ min: 1, max: 38 }),
    share: fc.double({ min: 0, max: 0.99, noNaN: true }),
    extra: fc.nat(3),
  })
  .chain(({ precision, share, extra }) => {
    const scale = share < 0.2 ? 0 : Math.floor(share * precision)
    const length = fc.oneof(fc.integer({ min: 1, max: precision + extra + 1 }), fc.constant(precision + extra))
    return fc.tuple(length.chain(digitsOf), fc.constantFrom(1n, -1n)).chain(([digits, sign]) => {
      const [units, places, divisor] = [sign * BigInt(digits), scale + extra, 10n ** BigInt(extra)]
      const rounded = (magnitude(units) * 2n + divisor) / (divisor * 2n)
      const isRefused = rounded >= 10n ** BigInt(precision) || (scale === 0 && units % divisor !== 0n)
      const text = decimalText(units, places)
      const spellings = [text, ` ${text}`, `${units}e-${places}`, { toJSON: () => `${units}E-${places}` }]
      if (digits.length <= 15) spellings.push(Number(text))
      if (places === 0) spellings.push(units)
      return spelt(spellings, { type: `NUMBER(${precision},${scale})`, meant: isRefused ? REFUSED : sign * rounded })
    })
  })

// JSON has no negative zero.
const float = fc
  .double()
  .chain((meant) => spelt([meant, String(meant)], { type: 'FLOAT', meant: meant === 0 ? 0 : meant }))

const text = fc
  .tuple(
    fc.integer({ min: 1, max: 12 }),
    fc.oneof(fc.string({ unit: 'binary' }), fc.array(fc.nat(99), { maxLength: 4 })),
  )
  .map(([length, value]) => {
    const stored = typeof value === 'string' ? value : JSON.stringify(value)
    return { type: `VARCHAR(${length})`, value, meant: [...stored].length > length ? REFUSED : stored }
  })

const boolean = fc.boolean().chain((meant) => {
  const words = meant ? ['true', 'YES', 'on', 't', '1'] : ['False', 'no', 'OFF', 'n', '0']
  return spelt([meant, Number(meant), BigInt(meant), ...words], { type: 'BOOLEAN', meant })
})

const instant = fc.date({ min: new Date('0001-01-02'), max: new Date('9999-12-30'), noInvalidDate: true })
const recent = fc.date({ min: new Date('1965-01-01'), max: new Date('2100-01-01'), noInvalidDate: true })

function withOffset(at, quarters) {
  const minutes = Math.abs(quarters * 15)
  const offset = [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':')
  return new Date(at.getTime() + quarters * 900_000).toISOString().replace('Z', (quarters < 0 ? '-' : '+') + offset)
}

const timestamp = fc
  .tuple(fc.constantFrom('NTZ', 'LTZ', 'TZ'), fc.oneof(instant, recent), fc.integer({ min: -48, max: 56 }))
  .chain(([kind, at, quarters]) => {
    const [type, ms, local] = [`TIMESTAMP_${kind}`, at.getTime(), withOffset(at, quarters)]
    return fc.oneof(
      spelt([at, at.toISOString(), local, local.replace('T', ' '), `${local}[Some/Zone]`], { type, meant: ms }),
      spelt([at.toUTCString()], { type, meant: Math.floor(ms / 1000) * 1000 }),
      spelt([ms, BigInt(ms), String(ms)], { type, meant: ms < 1e11 ? REFUSED : ms }),
    )
  })

const date = fc
  .tuple(fc.integer({ min: 1890, max: 2110 }), fc.integer({ min: 1, max: 12 }), fc.integer({ min: 26, max: 31 }))
  .chain(([year, month, day]) => {
    const at = new Date(Date.UTC(year, month - 1, day, 23, 59))
    const iso = `${year}-${String(month).padStart(2, '0')}-${day}`
    const exists = at.getUTCDate() === day
    const spellings = [iso, `${year}-${month}-${day}`, `${month}/${day}/${year}`, ...(exists ? [at] : [])]
    return spelt(spellings, { type: 'DATE', meant: exists ? iso : REFUSED })
  })

const time = fc.tuple(recent, fc.constantFrom('', '', 'Z', '+01:00')).map(([at, zone]) => {
  const clock = at.toISOString().slice(11, 23)
  return { type: 'TIME', value: clock + zone, meant: zone ? REFUSED : clock }
})

const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)))
const variant = json.map((value) => ({ type: 'VARIANT', value, meant: value ?? undefined }))
const object = fc
  .dictionary(fc.string(), json, { noNullPrototype: true })
  .chain((meant) =>
    spelt([meant, JSON.stringify(meant, null, 1), new Map(Object.entries(meant))], { type: 'OBJECT', meant }),
  )
const array = fc
  .uniqueArray(fc.nat(255))
  .chain((meant) =>
    spelt([meant, new Set(meant), Uint8Array.from(meant), Float64Array.from(meant)], { type: 'ARRAY', meant }),
  )
const binary = fc.uint8Array({ maxLength: 10 }).chain((bytes) =>
  spelt([bytes, Buffer.from(bytes), bytes.slice().buffer], {
    type: 'BINARY(8)',
    meant: bytes.length > 8 ? REFUSED : Buffer.from(bytes),
  }),
)
const vector = fc
  .array(
    fc.integer({ min: -999, max: 999 }).map((eighths) => eighths / 8),
    { minLength: 2, maxLength: 4 },
  )
  .chain((items) =>
    spelt([items, Float32Array.from(items)], { type: 'VECTOR(FLOAT, 3)', meant: items.length === 3 ? items : REFUSED }),
  )

export const MEANINGS = { number, float, text, boolean, timestamp, date, time, variant, object, array, binary, vector }

/** What the emulator shows for a column, as an exact count of its smallest unit where it has one. */
export function meaningOf(type, stored) {
  if (type.startsWith('TIMESTAMP')) return Date.parse(stored.replace(' ', 'T'))
  const scale = /^NUMBER\(\d+,(\d+)/.exec(type)?.[1]
  if (scale === undefined) return stored
  const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(stored))
  return BigInt(whole + fraction) * 10n ** BigInt(Number(scale) - fraction.length + Number(exponent))
}
