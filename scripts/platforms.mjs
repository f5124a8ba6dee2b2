/** The Rust target of each platform in npm/. */
export const TARGETS = {
  'darwin-arm64': 'aarch64-apple-darwin',
  'darwin-x64': 'x86_64-apple-darwin',
  'linux-arm64-gnu': 'aarch64-unknown-linux-gnu',
  'linux-arm64-musl': 'aarch64-unknown-linux-musl',
  'linux-x64-gnu': 'x86_64-unknown-linux-gnu',
  'linux-x64-musl': 'x86_64-unknown-linux-musl',
  'win32-x64-msvc': 'x86_64-pc-windows-msvc',
}

/** That of Amazon Linux 2, the oldest system under AWS Lambda. */
export const OLDEST_GLIBC = '2.26'

export const byVersion = new Intl.Collator('en', { numeric: true }).compare

export const addonName = (platform) => `snowfeed.${platform}.node`

/** Must agree with `currentPlatform` in src/js/native/platform.ts. */
export function hostPlatform() {
  const base = `${process.platform}-${process.arch}`
  if (process.platform === 'win32') return `${base}-msvc`
  if (process.platform !== 'linux') return base
  return `${base}-${process.report.getReport().header.glibcVersionRuntime ? 'gnu' : 'musl'}`
}
