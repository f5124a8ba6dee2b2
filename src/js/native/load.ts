// Finds the addon: beside this file (a checkout, a tarball, a copy beside a bundle), or else in a package.
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, dirname, join } from 'node:path'
import { version } from '../../../package.json'
import { failure } from '../errors'
import { explainDamaged, explainMissing, explainRefused } from './load-failure'
import { addonName, currentPlatform, PREBUILT } from './platform'

// Bundlers rewrite a plain `require` of a computed path.
const requireAtRunTime = createRequire(__filename)

const cannotLoad = (reason: string, cause?: unknown) =>
  failure('Fatal', `snowfeed cannot load its native addon. ${reason}`, { cause })

export function loadAddon(): unknown {
  const path = findAddon()
  if (isTruncated(path)) throw cannotLoad(explainDamaged(path))
  try {
    return requireAtRunTime(path)
  } catch (cause) {
    throw cannotLoad(explainRefused(path, cause), cause)
  }
}

function findAddon(): string {
  const platform = currentPlatform()
  const name = addonName(platform)
  const beside = join(__dirname, name)
  if (existsSync(beside)) return beside

  const isBundled = basename(__filename) !== 'core.js'
  const packages = [findPackage(`snowfeed-${platform}`, '.'), isBundled ? findPackage('snowfeed', 'dist') : undefined]
  const holders = packages.filter((found) => found && existsSync(join(found.folder, name)))
  const match = holders.find((found) => found?.version === version)
  if (match) return join(match.folder, name)

  const otherPlatforms = [
    ...platformsIn(__dirname),
    ...PREBUILT.filter((other) => other !== platform && findPackage(`snowfeed-${other}`, '.')),
  ]
  const otherVersion = holders[0] && `${holders[0].version} and not ${version}`
  throw cannotLoad(explainMissing({ platform, isBundled, otherPlatforms, otherVersion }))
}

function findPackage(name: string, addonFolder: string): { folder: string; version: string } | undefined {
  try {
    const manifest = requireAtRunTime.resolve(`${name}/package.json`)
    return { folder: join(dirname(manifest), addonFolder), version: requireAtRunTime(manifest).version }
  } catch {
    return undefined
  }
}

function platformsIn(folder: string): string[] {
  // Some bundlers replace __dirname with a path that does not exist.
  const names = existsSync(folder) ? readdirSync(folder) : []
  return names.flatMap((name) => /^snowfeed\.(.+)\.node$/.exec(name)?.[1] ?? [])
}

/** Loading a truncated ELF file kills the process with SIGBUS. A whole one ends with its table of sections. */
function isTruncated(path: string): boolean {
  let file: number | undefined
  try {
    file = openSync(path, 'r')
    const header = Buffer.alloc(64)
    readSync(file, header, 0, header.length, 0)
    const isLittleEndianElf64 = header.toString('latin1', 0, 6) === '\x7fELF\x02\x01'
    const tableEnd = Number(header.readBigUInt64LE(40)) + header.readUInt16LE(58) * header.readUInt16LE(60)
    return isLittleEndianElf64 && fstatSync(file).size < tableEnd
  } catch {
    // The system's loader says best why a file cannot be read.
    return false
  } finally {
    if (file !== undefined) closeSync(file)
  }
}
