import type { Destination, SkipRule } from '../batch'
import type { ObjectName } from '../identifiers'
import { compilationError } from './errors'
import { readProperties } from './properties'
import { Reader } from './reader'

/** The `COPY INTO` of a pipe. */
export interface Copy {
  text: string
  tableName: ObjectName
  source: Destination['source']
  matchesByName: boolean
  skipsFile: SkipRule
}

function skipRuleOf(onError: string): SkipRule {
  if (onError === 'CONTINUE') return () => false
  const [isValid, count = '1', percent] = /^SKIP_FILE(?:_(\d+)|_(\d+(?:\.\d+)?)%)?$/.exec(onError) ?? []
  if (!isValid) throw compilationError('001008', '22023', `invalid value [${onError}] for parameter 'ON_ERROR'`)
  if (percent) return (errorCount, rowCount) => errorCount * 100 > Number(percent) * rowCount
  return (errorCount) => errorCount >= Number(count)
}

/** Gives undefined if the statement does not make it plain. */
function readSource(reader: Reader): Destination['source'] {
  if (reader.takeThrough('FROM') === undefined) return undefined
  if (reader.isNext('(')) return readSource(reader.bracketed())
  if (reader.isNext('TABLE ( DATA_SOURCE')) return 'streaming'
  return reader.isNext('@') || reader.isAtString ? 'stage' : undefined
}

/** Reads what follows a pipe's `AS`. A table's name may leave out the pipe's database and schema. */
export function readCopy(pipeName: string[], body: Reader): Copy | undefined {
  const reader = body.isNext('(') ? body.bracketed() : body
  const text = reader.rest()
  if (!reader.take('COPY INTO') || !reader.isAtName) return undefined
  const [name = '', schema = pipeName[1] ?? '', database = pipeName[0] ?? ''] = reader.name().reverse()
  const options = readProperties(reader)
  const optionOf = (option: string, byDefault: string) => options.get(option)?.toUpperCase() ?? byDefault
  return {
    text,
    tableName: { database, schema, name },
    source: readSource(new Reader(text)),
    matchesByName: optionOf('MATCH_BY_COLUMN_NAME', 'NONE') !== 'NONE',
    skipsFile: skipRuleOf(optionOf('ON_ERROR', 'SKIP_FILE')),
  }
}
