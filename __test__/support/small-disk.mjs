// Gives a child process a small file system of its own, so that a test can fill a real disk.
import { spawnSync } from 'node:child_process'

/** A reason to skip, or `false`. */
export const noSmallDisk = spawnSync('unshare', ['-rm', 'true']).status !== 0 && 'needs unshare and user namespaces'

/** For the `through` option of `runScript`. Only that process sees the 4 MB disk at `dir`. */
export const onSmallDisk = (dir) => [
  'unshare',
  '-rm',
  'sh',
  '-c',
  'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"',
  dir,
]
