// What the user should know about the types that a sample gave.
import { count } from '../common'
import { forShell, shown } from '../output'
import { isNamedAsTime } from '../rows/kinds'
import { type ColumnStats, firstSpelling, hasTwinVersions, type SampleStats } from './sample-stats'

function noteOnLikeness(seen: ColumnStats, type: string): string | undefined {
  const name = firstSpelling(seen)
  const flag = (wanted: string) => `--type ${forShell(`${name}=${wanted}`)}`
  const asTime = `To store it as one, give ${flag('TIMESTAMP_TZ')}, or --time ${forShell(name)} if it is the event's time.`
  switch (seen.likeness) {
    case 'date':
      return `looks like a date, but is ${type}. Write it as 2026-01-31 or 2026-01-31T12:00:00+01:00.`
    case 'time':
      return `looks like a time, but is ${type}. ${asTime}`
    case 'milliseconds':
      return `looks like a time in milliseconds since 1970, but is ${type}. ${asTime}`
    case 'seconds':
      // Ten digits are as likely to be an id or a phone number, so the name must speak of a time too.
      if (!isNamedAsTime(name)) return undefined
      return `looks like a time in seconds since 1970, but is ${type}. A timestamp column takes milliseconds, or ISO 8601 text.`
    case 'number':
      return `looks like amounts with a currency or a percent sign, so it is ${type}. Remove the sign to store numbers.`
    default:
      return undefined
  }
}

/** For a column whose type was inferred. */
export function notesOnType(seen: ColumnStats, type: string): string[] {
  const [name, { kinds }] = [shown(firstSpelling(seen)), seen]
  if (kinds.size === 0) return [`${name} is always null, so it is ${type}.`]
  if (kinds.has('longNumber')) return [`${name} has numbers too long for FLOAT or NUMBER, so it is ${type}.`]
  if (type === 'STRING' && hasTwinVersions(seen)) {
    const flag = `--type ${forShell(`${firstSpelling(seen)}=FLOAT`)}`
    return [
      `${name} has values that differ only in a last zero, as versions do, so it is ${type}. For numbers, give ${flag}.`,
    ]
  }
  if (kinds.size > 1 && (type === 'VARIANT' || type === 'STRING'))
    return [`${name} has values of several types or formats, so it is ${type}.`]
  const likeness = noteOnLikeness(seen, type)
  return likeness ? [`${name} ${likeness}`] : []
}

export const notesOnSpellings = ({ spellings }: ColumnStats) =>
  spellings.size > 1 ? [`${[...spellings].map(shown).join(' and ')} share one column.`] : []

export function notesOnKey({ rows, rowsWithReusedId }: SampleStats, key: ColumnStats | undefined): string[] {
  if (!key) {
    return [
      'No deduplication was generated. A retry can store a row twice, and only an event id tells a copy from a ' +
        'second event that looks the same. Name that field with --key.',
    ]
  }
  const name = shown(firstSpelling(key))
  const notes: string[] = []
  if (key.rowsWithValue < rows) {
    notes.push(`${name} is missing or null in ${count(rows - key.rowsWithValue, 'row')}. Such rows are all kept.`)
  }
  if (rowsWithReusedId > 0) {
    notes.push(
      `${name} may not be an event id: different rows share a value, and deduplication would drop ` +
        `${count(rowsWithReusedId, 'such row')}.`,
    )
  }
  return notes
}
