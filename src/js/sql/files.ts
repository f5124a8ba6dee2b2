import type { KitNames } from './names'
import { literal, qualifiedName } from './quote'
import { Script } from './script'

const COMMON_OPTIONS = ['COMPRESSION = GZIP', 'BINARY_FORMAT = BASE64']

/** How `createFileChannel` writes each format. */
export const FILE_FORMATS = {
  ndjson: { about: 'Gzipped files with one JSON object on each line.', options: ['TYPE = JSON', ...COMMON_OPTIONS] },
  csv: {
    about: 'Gzipped CSV with a header. Every string is quoted, a null is bare, and a nested value is JSON text.',
    options: [
      'TYPE = CSV',
      ...COMMON_OPTIONS,
      'PARSE_HEADER = TRUE',
      `FIELD_OPTIONALLY_ENCLOSED_BY = '"'`,
      'ESCAPE_UNENCLOSED_FIELD = NONE',
      'EMPTY_FIELD_AS_NULL = TRUE',
      'NULL_IF = ()',
      'ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE',
    ],
  },
}

export type FileFormat = keyof typeof FILE_FORMATS

export function filesScript({ table, stage, fileFormat, filePipe, producer }: KitNames, format: FileFormat): Script {
  const { about, options } = FILE_FORMATS[format]
  const location = `@${qualifiedName(stage.name)}`
  return new Script()
    .explain(about)
    .create(fileFormat, ...options.map((option) => `  ${option}`))
    .explain('The producer puts files here, and removes them once they are loaded.')
    .create(stage)
    .grant(['READ', 'WRITE'], stage, producer)
    .explain('The producer names each file to this pipe, and follows its load.')
    .create(
      filePipe,
      `AS COPY INTO ${qualifiedName(table.name)}`,
      // A location with special characters must be a string.
      `FROM ${location.includes('"') ? literal(location) : location}`,
      `FILE_FORMAT = (FORMAT_NAME = ${literal(qualifiedName(fileFormat.name))})`,
      'MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE',
    )
    .grant(['OPERATE', 'MONITOR'], filePipe, producer)
}
