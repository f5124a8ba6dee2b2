// Libraries for LD_PRELOAD. They change what the system's calls give the addon, which no JavaScript mock can reach.
import { execFileSync, spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const canPreload = () => process.platform === 'linux' && spawnSync('gcc', ['--version']).status === 0

/** Compiles `programs/<name>.c` into `dir`, and gives the library's path. */
export function compilePreload(name, dir) {
  const [source, library] = [fileURLToPath(new URL(`programs/${name}.c`, import.meta.url)), join(dir, `${name}.so`)]
  execFileSync('gcc', ['-shared', '-fPIC', '-o', library, source, '-ldl'])
  return library
}
