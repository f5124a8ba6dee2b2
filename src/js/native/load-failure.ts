// Says why the addon did not load, and what to do. docs/deploying.md lists these messages by their first words.
import { addonName, glibcVersion, PREBUILT } from './platform'

const FROM_SOURCE = 'install snowfeed from its git repository, which builds it with Rust'

/** What a search that found no addon saw instead. */
export interface Search {
  platform: string
  isBundled: boolean
  /** The platforms of the addons that are there. */
  otherPlatforms: string[]
  /** A package that has the addon, but of another version. */
  otherVersion?: string
}

export function explainMissing({ platform, isBundled, otherPlatforms, otherVersion }: Search): string {
  const reinstall = `Install snowfeed on ${platform} itself, from a tarball made there if you use one, instead of copying node_modules.`
  if (otherVersion) {
    return `The addon is from another version, ${otherVersion}. Delete node_modules and install again, then rebuild any bundle.`
  }
  if (!PREBUILT.includes(platform)) {
    return `There is no prebuilt addon for ${platform}. Use one of ${PREBUILT.join(', ')}, or ${FROM_SOURCE}.`
  }
  if (platform.endsWith('-gnu') && otherPlatforms.includes(platform.replace(/gnu$/, 'musl'))) {
    return `The addon was built for musl (Alpine), but this system uses glibc. ${reinstall}`
  }
  if (platform.endsWith('-musl') && otherPlatforms.includes(platform.replace(/musl$/, 'gnu'))) {
    return `The addon was built for glibc, but this system uses musl (Alpine). ${reinstall}`
  }
  if (otherPlatforms.length > 0) {
    return `The addon was built for ${otherPlatforms.join(' and ')}, but this is ${platform}. ${reinstall}`
  }
  if (isBundled) {
    return (
      'snowfeed was bundled, and a bundle cannot hold an addon. Mark it external (esbuild: --external:snowfeed; ' +
      `Next.js: serverExternalPackages) and deploy node_modules, or copy ${addonName(platform)} beside the bundle.`
    )
  }
  return (
    `The package snowfeed-${platform} is not installed. Install again without --omit=optional; if the lock file ` +
    'lacks that package, delete the lock file and node_modules first. In a checkout of snowfeed, run `npm run build`.'
  )
}

export function explainDamaged(path: string): string {
  return `The file is damaged: ${path}. Install snowfeed again, and check that your deploy copies it whole, as binary.`
}

/** For a file that the system's loader refused. */
export function explainRefused(path: string, cause: unknown): string {
  const { code, message = '' } = cause as NodeJS.ErrnoException
  const needed = /GLIBC_([\d.]+)' not found/.exec(message)?.[1]
  if (needed) {
    return (
      `This system's glibc is too old: it has ${glibcVersion()}, and ${path} needs ${needed}. ` +
      `Use a tarball from \`npm pack\`, which is linked for old systems, or ${FROM_SOURCE}.`
    )
  }
  if (code === 'ERR_DLOPEN_DISABLED') {
    return 'Addons are turned off. Run Node without --no-addons, or with --allow-addons under its permission model.'
  }
  if (/invalid ELF|file too short|not a (valid )?mach-o|not a valid Win32|Exec format error/i.test(message)) {
    return explainDamaged(path)
  }
  return `The system refused ${path}: ${message}. Check that it is readable and not on a noexec mount, or ${FROM_SOURCE}.`
}
