// The files that a run of `init` should leave, and the notes on them.
import { existsSync, statSync } from 'node:fs'
import { join, relative, resolve, sep } from 'node:path'
import { clickHouseNameOf, clickHouseTable } from '../../sql/clickhouse'
import { designOf } from '../../sql/design'
import { kitSql } from '../../sql/kit'
import { type Kit, type KitManifest, MANIFEST_FILE, type TableName } from '../../sql/manifest'
import { DEFAULT_SCHEMA } from '../../sql/names'
import { qualifiedName } from '../../sql/quote'
import { DEFAULT_PROFILE, storedParts, UsageError } from '../common'
import { readText, sqlFilesIn } from '../deploy/kit-files'
import { readManifest } from '../deploy/read-manifest'
import { loadDefinitions } from '../module/load'
import { notesOnChanges } from './changes'
import type { InitFlags } from './flags'
import { producerKey } from './key'
import { continues, findTable, manifestOf, planKit, type Request } from './plan'
import { keptProfile, newProfile } from './profile'
import { inferFromSample } from './sample'
import { MODULE_FILE, starterFiles } from './starter'
import { checkTableFlag, notesOnTable, tablesOf } from './tables'
import { fromTemplate } from './templates'
import { digestOfText, type ProjectFile } from './write'

const KIT_FOLDER = 'sql'

export interface Project {
  manifest: KitManifest
  files: ProjectFile[]
  /** The digest of each file as the last run wrote it. */
  written: KitManifest['files']
  notes: string[]
}

interface Source extends Pick<Request, 'tables' | 'isStarter'> {
  /** The module of definitions, from the project's folder. */
  module: string
  files: ProjectFile[]
  notes: string[]
}

async function sourceOf(flags: InitFlags, existing: KitManifest | undefined): Promise<Source> {
  const { template, sample, dir } = flags
  if (template || sample !== undefined) {
    const given = flags.table && checkTableFlag(storedParts(flags.table) as TableName)
    const starter = template ? fromTemplate(template) : await inferFromSample(sample ?? '', flags)
    const { tableName, examples: _, notes, ...table } = starter
    const name = given ?? checkTableFlag([...(flags.schema ?? DEFAULT_SCHEMA), tableName])
    const files = starterFiles(name, starter)
    return { tables: [{ name, ...table }], isStarter: true, module: MODULE_FILE, files, notes }
  }
  const remembered = existing?.options.tables
  const file = flags.tables ?? (remembered && join(dir, remembered))
  if (file === undefined || flags.table || flags.key !== undefined) {
    const upgrade = 'This kit has format 1. To upgrade it, give the options that wrote it, with --force. '
    throw new UsageError(
      (existing?.id === null ? upgrade : '') +
        'Choose the tables with --tables FILE, --sample FILE, or --template sensors, segment or clickstream. ' +
        '--table goes with a template or a sample, and --key with a sample.',
    )
  }
  const { tables, notes } = tablesOf(await loadDefinitions(file), flags.schema ?? existing?.options.schema)
  const module = relative(resolve(dir), resolve(file)).replaceAll(sep, '/')
  return { tables: tables as Request['tables'], isStarter: false, module, files: [], notes }
}

/** A template or a sample would take the place of the tables that are there. */
function checkReplaceable(existing: KitManifest, source: Source, isSameKit: boolean, { dir, name }: InitFlags): void {
  const where = `${join(dir, KIT_FOLDER)} holds the kit ${existing.name}`
  const fix = 'Add --force to replace it, or choose another --dir.'
  if (!isSameKit) {
    const isRenamed = name !== undefined && name !== existing.name
    const toKeep = isRenamed ? 'keep that kit, leave out --name' : 'give that kit these tables instead, add --same-kit'
    const orSame = source.isStarter && !isRenamed ? '' : ` To ${toKeep}.`
    throw new Error(`Nothing was written, because ${where}, and this is another. ${fix}${orSame}`)
  }
  const { tables: module = MODULE_FILE } = existing.options
  const losesTables = existing.tables.some((table) => !findTable(source.tables, table))
  if (source.isStarter && (losesTables || module !== MODULE_FILE)) {
    throw new Error(
      `Nothing was written, because ${where}, made from ${module}. To update it, run \`snowfeed init\` alone. ${fix}`,
    )
  }
}

/** Only the user can tell renamed tables from a folder that was copied, which would tear down its original. */
function checkNotCopied(previous: KitManifest, { tables }: Source): void {
  const [gone, added] = [
    previous.tables.find((table) => !findTable(tables, table)),
    tables.find((table) => !findTable(previous.tables, table)),
  ]
  if (!gone || !added) return
  throw new Error(
    `Nothing was written, because the kit ${previous.name} would lose ${qualifiedName(gone.name)} and gain ${qualifiedName(added.name)}. ` +
      'If this is that kit, add --same-kit. If this folder is a copy for another environment, give a new --name, with --force.',
  )
}

function clickHouseFiles(kit: Kit): ProjectFile[] {
  return (kit.options.clickhouse ? kit.tables : []).map((table, index) => ({
    path: `clickhouse/${String(index + 1).padStart(2, '0')}-table.sql`,
    text: clickHouseTable(clickHouseNameOf(kit, table), designOf(table), kit.options.ttlDays),
  }))
}

/** A file of the user's own stays, even under a name that the kit could have used. */
function withRemovals(wanted: ProjectFile[], existing: KitManifest | undefined): ProjectFile[] {
  const written = Object.keys(existing?.files ?? {})
  const gone = written.filter(
    (path) => /^clickhouse\/\d+-table\.sql$/.test(path) && !wanted.some((file) => file.path === path),
  )
  return [
    ...wanted.filter(({ path, text }) => text !== null || written.includes(path)),
    ...gone.map((path) => ({ path, text: null })),
  ]
}

function profileFile(flags: InitFlags, kit: Kit, existing: Kit | undefined): ProjectFile {
  const path = join(flags.dir, DEFAULT_PROFILE)
  const isUpdate = existing !== undefined && existsSync(path)
  return {
    path: DEFAULT_PROFILE,
    text: isUpdate ? keptProfile(path, flags, kit.name === existing.name ? undefined : kit) : newProfile(kit, flags),
    isPrivate: true,
    isUpdate,
  }
}

/** Only `--force` replaces a profile that belongs to no kit. Its token may be the only copy. */
function backupOf(dir: string, profile: ProjectFile): ProjectFile[] {
  const path = join(dir, profile.path)
  if (profile.isUpdate || !statSync(path, { throwIfNoEntry: false })?.isFile()) return []
  let number = 1
  while (existsSync(`${path}.${number}.bak`)) number++
  return [{ path: `${profile.path}.${number}.bak`, text: readText(path), isPrivate: true }]
}

/** `sql` is a common name for a folder, so what was there before the kit may not be meant for it. */
function noteOnOtherSql(dir: string, generated: ProjectFile[]): string[] {
  const kitDir = join(dir, KIT_FOLDER)
  const isFolder = statSync(kitDir, { throwIfNoEntry: false })?.isDirectory()
  const others = (isFolder ? sqlFilesIn(kitDir) : []).filter(
    (file) => !generated.some(({ path }) => join(dir, path) === file),
  )
  const note = `\`snowfeed deploy\` will also run these, as an administrator. Move any that are not for this kit: ${others.join(', ')}.`
  return others.length > 0 ? [note] : []
}

export async function planProject(flags: InitFlags): Promise<Project> {
  const { dir, force, name, sameKit, schema, files: format, notify, clickhouse, ttlDays } = flags
  const kitDir = join(dir, KIT_FOLDER)
  const existing = existsSync(join(kitDir, MANIFEST_FILE)) ? readManifest(kitDir) : undefined
  const source = await sourceOf(flags, existing)
  const request = {
    ...source,
    name,
    sameKit,
    options: { tables: source.module, schema, files: format, notify, clickhouse, ttlDays },
  }
  const previous = existing && continues(existing, request) ? existing : undefined
  if (sameKit && existing && !previous)
    throw new UsageError(`--same-kit keeps the name ${existing.name}. Leave out --name.`)
  if (previous && !sameKit && !source.isStarter) checkNotCopied(previous, source)
  if (existing && !force) checkReplaceable(existing, source, previous !== undefined, flags)

  const kit = planKit(request, previous, source.isStarter ? undefined : existing)
  const tableNotes = kit.tables.flatMap((table) => notesOnTable(table, kit.options))
  const key = producerKey(dir, previous?.publicKey, force)
  const sql = kitSql(kit, key.publicKey)
  const scripts = Object.entries(sql.texts).map(([file, text]) => ({ path: `${KIT_FOLDER}/${file}`, text }))
  const generated = withRemovals([...scripts, ...clickHouseFiles(kit), ...source.files], existing)

  const written = existing?.files ?? {}
  const digests = new Map(Object.entries(written))
  for (const { path, text } of generated) {
    if (text === null) digests.delete(path)
    else digests.set(path, digestOfText(text))
  }
  const manifest = manifestOf(kit, sql, previous, Object.fromEntries(digests))
  const manifestFile = {
    path: `${KIT_FOLDER}/${MANIFEST_FILE}`,
    text: `${JSON.stringify(manifest, null, 2)}\n`,
    isUpdate: true,
  }
  const replaced = `This replaces the kit ${existing?.name}. If that one is deployed, teardown needs its old ${MANIFEST_FILE}.`
  const changes = previous ? notesOnChanges(manifest, previous) : existing ? [replaced] : noteOnOtherSql(dir, generated)
  const profile = profileFile(flags, kit, existing)
  const backups = force ? backupOf(dir, profile) : []
  const moved = backups.map(({ path }) => `Your earlier ${DEFAULT_PROFILE} is now ${join(dir, path)}.`)
  return {
    manifest,
    files: [...key.files, ...backups, profile, ...generated, manifestFile],
    written,
    notes: [...source.notes, ...tableNotes, ...changes, ...moved, ...key.notes],
  }
}
