import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { UsageError } from '../common'

const KEYS = ['url', 'account', 'user', 'role', 'private_key']

export function checkReplaceable(path: string): void {
  if (!existsSync(path) || isEmulatorProfile(path)) return
  throw new UsageError(
    `${path} exists, and the emulator did not write it. Name another file with --profile, or add --force.`,
  )
}

export function isEmulatorProfile(path: string): boolean {
  try {
    const { url, account, user } = JSON.parse(readFileSync(path, 'utf8'))
    return account === 'EMULATOR' && user === 'EMULATOR_USER' && new URL(url).hostname === '127.0.0.1'
  } catch {
    return false
  }
}

/** A rename gives the mode to a file that already exists too, and shows no reader half a profile. */
export function writeProfile(path: string, properties: Record<string, string>): void {
  const temporary = `${path}.${process.pid}`
  try {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(temporary, `${JSON.stringify(properties, KEYS, 2)}\n`, { mode: 0o600 })
    renameSync(temporary, path)
  } catch (error) {
    if (existsSync(temporary)) rmSync(temporary)
    throw new Error(
      `${path} cannot be written (${(error as NodeJS.ErrnoException).code}). Name another file with --profile.`,
    )
  }
}
