import { isKafkaInstalled } from '../../__test__/peers/kafka-broker.mjs'
import { percent, rate } from '../report/format.mjs'
import { median } from '../statistics.mjs'

const CLIENTS = { kafkajs: 'KafkaJS', platformatic: '`@platformatic/kafka`' }
const TARGET = '≥ 70% of the same consumer discarding them'

function resultsOf([client, { discarded, usual, roomy, parsed }]) {
  const lead = `Kafka sink with ${CLIENTS[client]}: messages a second`
  const figures = (moved) => `${rate(moved)}, ${percent(moved / discarded)} of ${rate(discarded)}`
  const judged = (label, moved) => ({ label, target: TARGET, value: figures(moved), met: moved >= 0.7 * discarded })
  return [
    judged(lead, usual),
    judged(`${lead}, with a buffer of 256 MiB`, roomy),
    { label: `${lead}, with that buffer and \`JSON.parse\` as \`toRow\``, value: figures(parsed) },
  ]
}

export function kafka({ compare, quick }) {
  if (!isKafkaInstalled()) return [{ label: 'Kafka sink', value: 'skipped (run scripts/peers.sh)' }]
  const trials = Object.keys(CLIENTS).map((client) => [client, { trial: 'kafka', client, rounds: quick ? 2 : 30 }])
  const measured = compare(Object.fromEntries(trials))
  const alone = Object.values(measured).flatMap(({ runs }) => runs.map(({ channelsAlone }) => channelsAlone))
  return [
    ...Object.entries(measured).flatMap(resultsOf),
    { label: "The sink's 48 Named channels with no Kafka: rows a second", value: rate(median(alone)) },
  ]
}
