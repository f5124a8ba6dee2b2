import { mkdtempSync, readdirSync, rmSync, statfsSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const [TMPFS, RAMFS] = [0x01021994, 0x858458f6]

/** A directory that is removed at exit. It is never in memory, where a sync would cost nothing. */
export function directoryOnDisk() {
  const parent = [tmpdir(), '/var/tmp'].find((path) => ![TMPFS, RAMFS].includes(statfsSync(path).type))
  if (!parent) throw new Error('The temporary directories are in memory. Set TMPDIR to a directory on a disk.')
  const directory = mkdtempSync(join(parent, 'snowfeed-benchmark-'))
  process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }))
  return directory
}

/** Holes in sparse files do not count. */
export function bytesOnDisk(directory) {
  return readdirSync(directory, { recursive: true })
    .map((name) => statSync(join(directory, name), { throwIfNoEntry: false }))
    .reduce((sum, file) => sum + (file?.isFile() ? Math.min(file.size, file.blocks * 512) : 0), 0)
}
