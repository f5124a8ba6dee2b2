import { mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { emulatedProject } from '../support/cli.mjs'
import { filesOf, ROOT, writeFiles } from '../support/snippets.mjs'
import { PEERS } from './installed.mjs'

/** An emulator, and a folder with its profile, snowfeed, the web libraries and the files that a page shows. */
export async function projectOfPage(t, page) {
  const project = await emulatedProject(t)
  const [{ cwd }, libraries] = [project, join(PEERS, 'frameworks/node_modules')]
  mkdirSync(join(cwd, 'node_modules'))
  symlinkSync(ROOT, join(cwd, 'node_modules/snowfeed'))
  for (const name of readdirSync(libraries)) symlinkSync(join(libraries, name), join(cwd, 'node_modules', name))
  writeFiles(cwd, filesOf(page))
  return { ...project, env: { SNOWFLAKE_PROFILE: join(cwd, 'profile.json') } }
}
