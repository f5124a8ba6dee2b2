import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from './snippets.mjs'

/** Installs the last build into a project as a copy, because bundlers take a linked package for source code. */
export function copyPackageInto(cwd) {
  for (const name of ['dist', 'package.json']) {
    cpSync(join(ROOT, name), join(cwd, 'node_modules/snowfeed', name), { recursive: true })
  }
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules/snowfeed/node_modules'), 'junction')
}
