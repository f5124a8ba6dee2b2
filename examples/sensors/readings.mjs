const DEVICE_TYPES = ['thermostat', 'compressor', 'conveyor', 'boiler', 'air_handler']
const FACILITIES = ['FAC-AMS-01', 'FAC-AUS-02', 'FAC-OSA-03', 'FAC-PUN-04']
const FIRMWARE = ['2.4.1', '2.5.0', '3.0.2']
const ZONES = ['north', 'south', 'east', 'west']
const FIRST_READING_MS = Date.UTC(2025, 0, 1)
const HEX_BYTES = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'))

/** Returns a function that gives numbers in [0, 1), the same ones for the same seed. */
export function seededRandom(seed) {
  let state = seed | 0
  return () => {
    state = (state + 0x9e3779b9) | 0
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32
  }
}

/** Yields `count` IoT readings of about 330 bytes each, the same ones for the same seed. No EVENT_ID repeats. */
export function* sensorRows(seed = 1, count = Infinity) {
  const random = seededRandom(seed)
  const below = (limit) => Math.floor(random() * limit)
  const pick = (choices) => choices[below(choices.length)]
  const between = (low, high) => Math.round((low + random() * (high - low)) * 100) / 100
  const hex16 = (bits) => HEX_BYTES[(bits >>> 8) & 0xff] + HEX_BYTES[bits & 0xff]
  const anyHex16 = () => hex16(below(0x10000))

  for (let index = 0; index < count; index++) {
    const device = below(5000)
    yield {
      // Shaped as a UUID, and ending in the row's index.
      EVENT_ID: [
        anyHex16() + anyHex16(),
        anyHex16(),
        hex16(0x4000 | below(0x1000)),
        hex16(0x8000 | below(0x4000)),
        anyHex16() + hex16(index >>> 16) + hex16(index),
      ].join('-'),
      DEVICE_ID: `sensor-${String(device).padStart(5, '0')}`,
      DEVICE_TYPE: DEVICE_TYPES[device % DEVICE_TYPES.length],
      FACILITY_ID: FACILITIES[device % FACILITIES.length],
      READING_TS: new Date(FIRST_READING_MS + index * 7).toISOString(),
      TEMPERATURE: between(-10, 95),
      HUMIDITY: between(10, 90),
      PRESSURE: between(950, 1050),
      VIBRATION: between(0, 12),
      BATTERY_PCT: between(5, 100),
      METADATA: { firmware: FIRMWARE[device % FIRMWARE.length], rssi: -30 - below(60), tags: [pick(ZONES), 'line-1'] },
    }
  }
}
