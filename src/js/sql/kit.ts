import { databaseScript, rolesScript } from './account'
import { analyticsScript } from './analytics'
import type { TableDesign } from './design'
import { type FileFormat, filesScript } from './files'
import { type KitManifest, MANIFEST_FILE } from './manifest'
import { alertScript, monitoringScript } from './monitoring'
import { kitNames, type TableName } from './names'
import { probeFor } from './probe'
import { qualifiedName } from './quote'
import { tableScript } from './table'

export interface KitRequest {
  table: TableName
  design: TableDesign
  /** The producer's public key: SPKI, in base64. */
  publicKey: string
  /** Adds a stage and a pipe for files of this format. */
  fileFormat?: FileFormat
}

/** The kit's files by name: its SQL and its manifest. A file that this kit does without is null. */
export function kitFiles({ table, design, publicKey, fileFormat }: KitRequest): Record<string, string | null> {
  const { key } = design
  const names = kitNames(table)
  const probe = probeFor(design)
  const analytics = key === null ? undefined : analyticsScript(names, design, key, probe)
  const dynamicTables = analytics?.objects.filter(({ kind }) => kind === 'DYNAMIC TABLE') ?? []
  const scripts = {
    '01-roles.sql': rolesScript(names, publicKey),
    '02-database.sql': databaseScript(names),
    '03-table.sql': tableScript(names, design, probe),
    '04-analytics.sql': analytics,
    '05-monitoring.sql': monitoringScript(names, { table, key, probe, dynamicTables }),
    '06-alert.sql': alertScript(names),
    '07-files.sql': fileFormat && filesScript(names, fileFormat),
  }

  const manifest: KitManifest = {
    version: 1,
    table: qualifiedName(table),
    key,
    probeRow: probe.row,
    objects: Object.values(scripts).flatMap((script) => script?.objects ?? []),
    grants: Object.values(scripts).flatMap((script) => script?.grants ?? []),
  }
  const texts = Object.entries(scripts).map(([name, script]) => [name, script?.text ?? null])
  return { ...Object.fromEntries(texts), [MANIFEST_FILE]: `${JSON.stringify(manifest, null, 2)}\n` }
}
