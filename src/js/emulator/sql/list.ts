import { createHash } from 'node:crypto'
import type { Stage } from '../files/stage'
import { splitName } from '../identifiers'
import type { Catalog } from './catalog'
import type { Reader } from './reader'
import type { Result } from './result'

const STAGE_NAME = /^@((?:"[^"]*"|[^"/])+)/

/** Answers the rest of a `LIST`. As for `PUT`, every stage and prefix means the one directory. */
export function list(reader: Reader, catalog: Catalog, stage: Stage): Result {
  const location = reader.isAtString ? reader.string() : reader.textUntil(['PATTERN ='])
  reader.end()
  const name = splitName(STAGE_NAME.exec(location)?.[1] ?? reader.fail()) ?? reader.fail()
  const folder = catalog.get({ kind: 'STAGE', name }).name[2]?.toLowerCase()
  return {
    columns: ['name', 'size', 'md5', 'sha1', 'last_modified'],
    rows: stage.list().map(({ path, bytes, modifiedAt }) => {
      const md5 = createHash('md5').update(bytes).digest('hex')
      return [`${folder}/${path}`, String(bytes.length), md5, null, modifiedAt.toUTCString()]
    }),
  }
}
