// `send --tables`: finds the table's definition, and holds each row to it.
import { isBadRow, RowConverter, splitTableName } from '../../core'
import { storedName } from '../../sql/quote'
import type { TableDefinition } from '../../tables/definition'
import { formatTableName, storedParts, type TableName, UsageError } from '../common'
import { loadDefinitions } from '../module/load'
import { type Block, type Problem, rowsOf } from '../rows/source'

/** A definition with a short name fits that table in any schema. */
export async function findDefinition(file: string, table: TableName | undefined): Promise<TableDefinition> {
  const definitions = (await loadDefinitions(file)).map(({ definition }) => definition)
  const partsOf = ({ name }: TableDefinition) => {
    const { dbName, schemaName, tableName } = splitTableName(name)
    return [dbName, schemaName, tableName].flatMap((part) => (part ? storedName(part) : []))
  }
  const wanted = table && storedParts(table)
  const fitting = definitions.filter((definition) =>
    partsOf(definition).every((part, index, parts) => !wanted || part === wanted.at(index - parts.length)),
  )
  const longest = Math.max(...fitting.map((definition) => partsOf(definition).length))
  const closest = fitting.filter((definition) => !wanted || partsOf(definition).length === longest)
  const [found] = closest
  if (found && closest.every((other) => JSON.stringify(other) === JSON.stringify(found))) return found

  const names = [...new Set(definitions.map(({ name }) => name))].join(', ')
  if (!table) throw new UsageError(`Choose one of the tables in ${file} with --table: ${names}.`)
  const problem = found ? 'in more than one way' : `nowhere. It has: ${names}`
  throw new UsageError(`${file} declares ${formatTableName(table)} ${problem}.`)
}

/** The rows that fit, converted as an append converts them. Its problems are those that do not. */
export interface CheckedBlock extends Block {
  /** The indexes that those had. */
  refused: number[]
}

export function checkerOf(definition: TableDefinition): (block: Block) => CheckedBlock {
  const converter = new RowConverter(definition)
  return (block) => {
    const [lines, problems, refused]: [number[], Problem[], number[]] = [[], [], []]
    for (const row of rowsOf(block)) {
      const index = lines.length + refused.length
      const line = block.lines[index] as number
      try {
        converter.add(row)
        lines.push(line)
      } catch (error) {
        if (!isBadRow(error)) throw error
        problems.push({ line, message: error.message, text: row })
        refused.push(index)
      }
    }
    return { text: converter.take(), lines: Float64Array.from(lines), problems, refused }
  }
}
