import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { createTableClient } from '../../core'
import type { KitManifest } from '../../sql/manifest'
import { identifier } from '../../sql/quote'
import {
  count,
  DEFAULT_PROFILE,
  describeError,
  EXIT,
  parseTableName,
  print,
  printJson,
  profileSource,
  type TableName,
} from '../common'
import { isEmulatorProfile } from '../emulator/profile'
import { findObject } from '../show'
import { type SqlApi, withSqlApi } from '../sql-api'
import { grantsToRole, isSame, labelOf } from './inspect'
import { readManifest } from './kit-files'

const PROBE_TIMEOUT_MS = 30_000

export interface ValidateFlags {
  kit: string
  profile?: string
  producerProfile?: string
  json?: boolean
}

interface Check {
  type: 'object' | 'grant' | 'probe'
  subject: string
  status: 'ok' | 'missing' | 'failed' | 'skipped'
  detail?: string
}

async function checkAccount(api: SqlApi, { objects, grants }: KitManifest): Promise<Check[]> {
  const checks: Check[] = []
  for (const object of objects) {
    checks.push({
      type: 'object',
      subject: labelOf(object),
      status: (await findObject(api, object)) ? 'ok' : 'missing',
    })
  }
  for (const role of new Set(grants.map((grant) => grant.role))) {
    const held = await grantsToRole(api, role)
    for (const grant of grants.filter((grant) => grant.role === role)) {
      const isHeld = held.some((other) => other.privilege === grant.privilege && isSame(other, grant))
      const subject = `${grant.privilege} ON ${labelOf(grant)} TO ROLE ${identifier(role)}`
      checks.push({ type: 'grant', subject, status: isHeld ? 'ok' : 'missing' })
    }
  }
  return checks
}

async function sendRow(table: TableName, profilePath: string, row: KitManifest['probeRow']): Promise<void> {
  const timeouts = { requestTimeoutMs: PROBE_TIMEOUT_MS, retryTimeoutMs: PROBE_TIMEOUT_MS }
  const client = await createTableClient({ ...table, profilePath, ...timeouts })
  try {
    const channel = await client.getElasticChannel()
    await channel.appendRowWithWait(row)
  } finally {
    await client.close({ waitForFlush: false })
  }
}

async function probe({ table, probeRow }: KitManifest, profilePath: string, earlier: Check[]): Promise<Check> {
  const check = {
    type: 'probe',
    subject: `a probe row for ${table}, sent with ${existsSync(profilePath) ? profilePath : "the producer's profile"}`,
  } as const
  if (earlier.some(({ subject, status }) => subject === `TABLE ${table}` && status === 'missing')) {
    return { ...check, status: 'skipped', detail: 'The table is missing.' }
  }
  try {
    await sendRow(parseTableName(table), profilePath, probeRow)
    return { ...check, status: 'ok' }
  } catch (error) {
    return { ...check, status: 'failed', detail: describeError(error) }
  }
}

function printChecks(checks: Check[]): void {
  for (const { status, subject, detail } of checks) print(`${status.padEnd(8)}${subject}${detail ? `: ${detail}` : ''}`)
  const missing = checks.filter(({ status }) => status === 'missing').length
  if (missing > 0) {
    print(`\n${missing} missing, or hidden from this profile's role. \`snowfeed deploy\` adds what is missing.`)
  } else if (checks.some(({ status }) => status !== 'ok')) {
    print("\nThe probe row was not acknowledged. Run `snowfeed doctor` with the producer's profile.")
  } else print(`\n${count(checks.length, 'check')} passed.`)
}

export async function validate({ kit, profile, producerProfile, json }: ValidateFlags): Promise<void> {
  const manifest = readManifest(kit)
  const checks = await withSqlApi(profile, (api) => checkAccount(api, manifest))
  // A rehearsal on the emulator must not send its probe to the real account.
  const { profilePath } = profileSource(profile)
  const byDefault = profilePath && isEmulatorProfile(profilePath) ? profilePath : join(kit, '..', DEFAULT_PROFILE)
  checks.push(await probe(manifest, producerProfile ?? byDefault, checks))
  const ok = checks.every(({ status }) => status === 'ok')
  if (json) printJson({ ok, checks })
  else printChecks(checks)
  if (!ok) process.exitCode = EXIT.failed
}
