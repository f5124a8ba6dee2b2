// Designs a table from a file of rows. No value from the file reaches the output or a message.
import { defineTable, isBadRow, RowConverter, readColumnType } from '../../core'
import { quotedName } from '../../sql/quote'
import type { Kind as ColumnKind } from '../../tables/column-type'
import { UsageError } from '../common'
import { needsQuotedKey } from '../module/code'
import { forShell, placeOf, shown } from '../output'
import { openSource, problemsOf } from '../rows'
import { Input } from '../rows/input'
import { declaredKinds } from '../rows/kinds'
import { rowsOf, type Source, unsettled } from '../rows/source'
import { exampleOf } from './examples'
import type { InitFlags } from './flags'
import { notesOnKey, notesOnSpellings, notesOnType } from './sample-notes'
import { type ColumnStats, firstSpelling, folded, hasTwinVersions, SampleStats } from './sample-stats'
import type { Starter } from './starter'
import { columnTypeOf, valuesIn } from './values'

const WHOLE_NUMBER = 'NUMBER(38, 0)'

interface Column {
  seen: ColumnStats
  /** Its key in the definition. */
  name: string
  type: string
  kind: ColumnKind
  /** Whether the type comes from the values, and not from the user or the file's schema. */
  isInferred: boolean
}

const keyInDefinition = (field: string) => (needsQuotedKey(field) ? quotedName(field) : field)

const typesByKey = (types: [column: string, type: string][]) =>
  Object.fromEntries(types.map(([column, type]) => [keyInDefinition(folded(column)), type]))

/** Holds the sample to the types that `--type` or its schema gives, and has a note for each column in which a value does not fit. */
function typeCheck(types: Record<string, string>) {
  const misfits = new Map<string | undefined, string>()
  const hasTypes = Object.keys(types).length > 0
  const converter = hasTypes ? new RowConverter(defineTable('SAMPLE', types, { unknownKeys: 'keep' })) : undefined
  function check(row: Buffer, place: string): void {
    try {
      converter?.add(row)
      converter?.take()
    } catch (error) {
      if (!isBadRow(error)) throw error
      if (!misfits.has(error.column))
        misfits.set(error.column, `${place}: ${error.message} Such a row will be refused.`)
    }
  }
  return { check, misfits }
}

async function readSample(input: Input, flags: InitFlags) {
  const [notes, types]: [string[], Record<string, string>] = [[], typesByKey(flags.type ?? [])]
  const sample = new SampleStats(flags.key === undefined ? undefined : folded(flags.key))
  const note = (text: string) => notes.push(`${input.name}: ${text}`)
  try {
    const source = await openSource(input, { ...flags, declaredKind: declaredKinds(types), note })
    // The values of a file's own type fit it, except for such as an infinite date.
    const times = [...(source.types ?? [])].filter(([, type]) => /^(?:DATE|TIME)/.test(type))
    const { check, misfits } = typeCheck({ ...typesByKey(times), ...types })
    for await (const block of source.blocks()) {
      const [problem] = block.problems
      let index = 0
      for (const row of rowsOf(block)) {
        const line = block.lines[index++] as number
        if (problem && problem.line < line) break
        const defect = sample.add(valuesIn(row.toString(), source.header !== undefined))
        if (defect) throw unsettled(line, defect)
        check(row, placeOf(input.name, line))
      }
      if (problem) throw unsettled(problem.line, problem.message)
    }
    const defect = sample.rows === 0 && source.types && sample.add([...source.types.keys()].map((name) => ({ name })))
    if (defect) throw new Error(defect)
    return { sample, source, notes: [...notes, ...misfits.values()] }
  } catch (error) {
    const problems = problemsOf(error).map(({ line, message }) => `${placeOf(input.name, line)}: ${message}`)
    throw new Error(problems.join('\n'))
  } finally {
    await input.close()
  }
}

function fieldNamed({ columns }: SampleStats, flag: string, name: string): ColumnStats {
  const seen = columns.get(folded(name))
  if (seen) return seen
  const names = [...columns.values()].map((column) => shown(firstSpelling(column)))
  throw new UsageError(`${flag} ${shown(name)} is not a top-level field of the sample. These are: ${names.join(', ')}.`)
}

function keyField(sample: SampleStats, key: string): ColumnStats {
  const seen = fieldNamed(sample, '--key', key)
  if (seen.kinds.size === 0 || (['boolean', 'object', 'array'] as const).some((kind) => seen.kinds.has(kind))) {
    throw new UsageError(`--key ${shown(key)} must hold strings or numbers in the sample. Name the id of each event.`)
  }
  return seen
}

function columnsOf(sample: SampleStats, source: Source, key: ColumnStats | undefined, flags: InitFlags): Column[] {
  const given = new Map(flags.type?.map(([column, type]) => [fieldNamed(sample, '--type', column), type]))
  const time = flags.time === undefined ? undefined : fieldNamed(sample, '--time', flags.time)
  if (time && !given.has(time) && (time.likeness === 'milliseconds' || time.likeness === 'time'))
    given.set(time, 'TIMESTAMP_TZ')
  return [...sample.columns.values()].map((seen) => {
    const spelling = firstSpelling(seen)
    const stated = given.get(seen) ?? source.types?.get(spelling)
    const isText = source.header !== undefined
    const inferred = isText && hasTwinVersions(seen) ? 'STRING' : columnTypeOf([...seen.kinds], isText)
    // As VARIANT, the ids 7 and "7" would differ.
    const type = stated ?? (seen === key && inferred === 'VARIANT' ? 'STRING' : inferred)
    return { seen, name: keyInDefinition(spelling), type, kind: readColumnType(type).kind, isInferred: !stated }
  })
}

/** Unless the user chooses, it is the first timestamp, or else the first date. */
function timeAmong(columns: Column[], chosen: string | undefined): Column | undefined {
  const times = [
    ...columns.filter(({ kind }) => kind.endsWith('Timestamp')),
    ...columns.filter(({ kind }) => kind === 'date'),
  ]
  if (chosen === undefined) return times[0]
  const time = times.find(({ seen }) => folded(firstSpelling(seen)) === folded(chosen))
  if (time) return time
  throw new UsageError(
    `--time ${shown(chosen)} must hold dates, timestamps or milliseconds since 1970. ` +
      `If the real rows do, add --type ${forShell(`${chosen}=TIMESTAMP_TZ`)}.`,
  )
}

export async function inferFromSample(path: string, flags: InitFlags): Promise<Starter> {
  const input = new Input(path)
  const { sample, source, notes } = await readSample(input, flags)
  if (sample.columns.size === 0)
    throw new Error(`${input.name} has no rows with fields. Give it some, such as {"id": 1}, or use --template.`)
  const key = flags.key === undefined ? undefined : keyField(sample, flags.key)
  const columns = columnsOf(sample, source, key, flags)
  const whole = columns.filter(({ seen, type, isInferred }) => isInferred && seen !== key && type === WHOLE_NUMBER)
  const wholeNames = whole.map(({ seen }) => shown(firstSpelling(seen))).join(', ')
  return {
    tableName: 'EVENTS',
    columns: Object.fromEntries(columns.map(({ name, type }) => [name, type])),
    key: key && keyInDefinition(firstSpelling(key)),
    time: timeAmong(columns, flags.time)?.name,
    evolves: true,
    otherSpellings: columns.flatMap(({ seen }) => [...seen.spellings].slice(1)),
    examples: columns.map(({ seen, type }) => [firstSpelling(seen), exampleOf(type, seen === key)]),
    notes: [
      ...notes,
      ...columns.flatMap(({ seen, type, isInferred }) => [
        ...notesOnSpellings(seen),
        ...(isInferred ? notesOnType(seen, type) : []),
      ]),
      ...(wholeNames
        ? [`${WHOLE_NUMBER} takes no fractions. Change it to FLOAT if any can occur in: ${wholeNames}.`]
        : []),
      ...notesOnKey(sample, key),
    ],
  }
}
