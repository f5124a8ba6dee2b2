import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { type KitManifest, MANIFEST_FILE, NAME_PARTS } from '../../sql/manifest'
import { describeError } from '../common'
import { type Statement, splitStatements } from './split'

const FIX = 'Run `snowfeed init` first, or give the folder of the kit with --kit.'

/** Editors add byte-order marks, and some on Windows save UTF-16. */
function readText(file: string): string {
  const bytes = readFileSync(file)
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8'
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    throw new Error(`${file} is not valid ${encoding.toUpperCase()}. Save it as UTF-8.`)
  }
}

function listKit(directory: string): string[] {
  try {
    return readdirSync(directory)
  } catch (error) {
    throw new Error(`Cannot read the kit: ${describeError(error)}. ${FIX}`)
  }
}

/** The statements of every .sql file, in the order of the numbers in their names. */
export function readStatements(directory: string): Statement[] {
  const statements = listKit(directory)
    .filter((name) => /^[^.].*\.sql$/i.test(name))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => join(directory, name))
    .flatMap((file) => splitStatements(file, readText(file)))
  if (statements.length === 0) throw new Error(`${directory} holds no SQL statements. ${FIX}`)
  return statements
}

const isText = (value: unknown) => typeof value === 'string' && value !== ''

// The kind goes into SQL as it is, and a partial name could resolve to someone else's object.
function defectOf(manifest: KitManifest | null): string | undefined {
  if (manifest?.version !== 1) return 'version must be 1'
  const { table, probeRow, objects, grants } = manifest
  if (!isText(table)) return 'table must be DB.SCHEMA.TABLE'
  if (typeof probeRow !== 'object' || probeRow === null) return 'probeRow must be an object'
  if (!Array.isArray(objects) || !Array.isArray(grants)) return 'objects and grants must be arrays'
  for (const [list, entries] of Object.entries({ objects, grants })) {
    for (const [index, entry] of entries.entries()) {
      if (!Object.hasOwn(NAME_PARTS, entry?.kind)) {
        return `${list}[${index}].kind must be one of ${Object.keys(NAME_PARTS).join(', ')}`
      }
      const parts = NAME_PARTS[entry.kind]
      if (!Array.isArray(entry.name) || entry.name.length !== parts || !entry.name.every(isText)) {
        return `${list}[${index}].name must be an array with ${parts === 1 ? '1 string' : `${parts} strings`}`
      }
    }
  }
  const index = grants.findIndex(({ privilege, role }) => !isText(privilege) || !isText(role))
  return index < 0 ? undefined : `grants[${index}] needs a privilege and a role`
}

export function readManifest(directory: string): KitManifest {
  if (!listKit(directory).includes(MANIFEST_FILE)) throw new Error(`${directory} has no ${MANIFEST_FILE}. ${FIX}`)
  const file = join(directory, MANIFEST_FILE)
  const text = readText(file)
  let manifest: KitManifest
  try {
    manifest = JSON.parse(text)
  } catch (error) {
    throw new Error(`${file} is not valid JSON: ${describeError(error)}`)
  }
  const defect = defectOf(manifest)
  if (defect) throw new Error(`${file}: ${defect}.`)
  return manifest
}
