import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { bearer, connect, send, start } from './rest.mjs'
import { bodyOf } from './writer.mjs'

/** Gives a function that appends rows, each an object or its JSON text, and checks that they are acknowledged. */
export function sender(client, path) {
  return async (...rows) => {
    const lines = rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`)
    bodyOf(await client.append(lines.join(''), { path }))
  }
}

/** An emulator whose one table is DB.PUBLIC.EVENTS, and a bare client of it. */
export async function startTable(t, columns, options) {
  const emulator = await start(t, { tables: [{ name: 'DB.PUBLIC.EVENTS', columns }], ...options })
  const client = await connect(emulator)
  return { emulator, client, send: sender(client) }
}

/** Stages files for a pipe, and reads its report. */
export function filesOf(emulator, pipe) {
  const headers = { ...bearer(emulator.properties.personal_access_token), 'content-type': 'application/json' }
  const call = (method, name, body) => send(emulator, method, `/v1/data/pipes/${pipe}/${name}`, { headers, body })
  return {
    announce(path, content) {
      writeFileSync(join(emulator.stageDir, path), content)
      return call('POST', 'insertFiles', JSON.stringify({ files: [{ path }] }))
    },
    report: async () => bodyOf(await call('GET', 'insertReport')).files,
  }
}
