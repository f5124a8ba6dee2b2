import assert from 'node:assert/strict'
import { metricsText } from 'snowfeed'

const LABEL = /(\w+)="((?:[^"\\\n]|\\["\\n])*)"/g
const SAMPLE = new RegExp(`^snowfeed_(?<name>\\w+)\\{(?<labels>(?:${LABEL.source},?)+)\\} (?<value>\\S+)$`)
const unescaped = (text) => text.replace(/\\(.)/g, (_, character) => (character === 'n' ? '\n' : character))

/** Every sample as `{ name, value, ...labels }`. A malformed line fails the test. */
export function samples(text = metricsText()) {
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'))
  return lines.map((line) => {
    const { name, labels, value } = SAMPLE.exec(line)?.groups ?? assert.fail(`Malformed sample: ${line}`)
    const pairs = [...labels.matchAll(LABEL)].map(([, key, text]) => [key, unescaped(text)])
    return { name, value: Number(value), ...Object.fromEntries(pairs) }
  })
}
