import { readFileSync } from 'node:fs'

/** The platforms that have a package in npm/. */
export const PREBUILT: readonly string[] = [
  'darwin-arm64',
  'darwin-x64',
  'linux-arm64-gnu',
  'linux-arm64-musl',
  'linux-x64-gnu',
  'linux-x64-musl',
  'win32-x64-msvc',
]

export const addonName = (platform: string): string => `snowfeed.${platform}.node`

/** Named as napi-rs names it, such as `linux-x64-gnu`. */
export function currentPlatform(): string {
  const base = `${process.platform}-${process.arch}`
  if (process.platform === 'win32') return `${base}-msvc`
  if (process.platform !== 'linux') return base
  return `${base}-${isMusl() ? 'musl' : 'gnu'}`
}

/** Slow, because it makes a whole diagnostic report. */
export function glibcVersion(): string | undefined {
  const report = process.report?.getReport() as { header?: { glibcVersionRuntime?: string } } | undefined
  return report?.header?.glibcVersionRuntime
}

function isMusl(): boolean {
  try {
    // Alpine names musl's one file ld-musl-*, and others libc.so. glibc's has a number at the end.
    return /\/(ld-musl-|libc\.so$)/m.test(readFileSync('/proc/self/maps', 'latin1'))
  } catch {
    return glibcVersion() === undefined
  }
}
