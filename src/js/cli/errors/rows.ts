import { count, EXIT, printNote } from '../common'
import { printStream } from '../output'
import type { Row, SqlApi } from '../sql-api'
import { readTimeMs, type Scope, selectErrors } from './error-table'

const NAMED_LINES = 10

const ITEMS = [
  'TIMESTAMP AS REJECTED_AT',
  // As text, which has every digit that was sent.
  'ERROR_DATA:"$1"::STRING AS PAYLOAD',
  'ERROR_METADATA:details:error_data_content_type::STRING AS CONTENT_TYPE',
  'ERROR_METADATA:details:error_data_truncated::STRING AS IS_TRUNCATED',
]

function isJsonObject(text: string): boolean {
  try {
    JSON.parse(text)
    return text.trimStart().startsWith('{')
  } catch {
    return false
  }
}

/** Why the payload cannot be sent as a row, if it cannot. */
function defectOf({ PAYLOAD, CONTENT_TYPE, IS_TRUNCATED }: Row): string | undefined {
  if (PAYLOAD == null) return 'missing'
  const contentType = CONTENT_TYPE ?? 'json'
  if (IS_TRUNCATED === 'true') return `truncated ${contentType}`
  if (contentType !== 'json') return contentType
  return isJsonObject(PAYLOAD) ? undefined : 'json-invalid'
}

/** A payload that is no row becomes a JSON string, which loses nothing and which `send` refuses by its line number. */
export async function printRows(api: SqlApi, scope: Scope): Promise<void> {
  const defective = { count: 0, firstLines: [] as number[] }
  let lineCount = 0
  let lastMs = 0

  function lineOf(row: Row): string {
    lineCount++
    lastMs = readTimeMs(row.REJECTED_AT)
    const [payload, defect] = [row.PAYLOAD ?? '', defectOf(row)]
    // In valid JSON, a line break can only be white space.
    if (!defect) return `${payload.trim().replace(/[\r\n]+/g, ' ')}\n`
    if (defective.count++ < NAMED_LINES) defective.firstLines.push(lineCount)
    return `${JSON.stringify(`${defect}: ${payload}`)}\n`
  }

  async function* texts() {
    for await (const partition of selectErrors(api, scope, ITEMS, 'ORDER BY 1')) yield partition.map(lineOf).join('')
  }

  if (!(await printStream(texts()))) return
  const next = lineCount > 0 ? ` For only later ones, add --since ${new Date(lastMs + 1).toISOString()}` : ''
  printNote(`Printed ${count(lineCount, 'rejected row')}, and deleted none.${next}`)
  if (defective.count === 0) return
  const lines = `${defective.firstLines.join(', ')}${defective.count > NAMED_LINES ? ' and more' : ''}`
  printNote(
    `error: ${count(defective.count, 'payload')} cannot be sent as printed (line ${lines}). ` +
      'Each is a JSON string that names its defect. Make it an object again, or remove it.',
  )
  process.exitCode = EXIT.failed
}
