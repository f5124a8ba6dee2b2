// Serves Segment's browser library at the paths of its CDN, so that a snippet needs only its URL changed.
import { readdirSync, readFileSync } from 'node:fs'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { createRequire } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import { gzipSync } from 'node:zlib'

export const LIBRARY = '@segment/analytics-next'

const MAIN_FILE = 'standalone.js'
const PATH = /\/analytics\.js\/v1\/[^/]+\/analytics(?:\.min)?\.js$|\/analytics-next\/bundles\/([^/]+)$/

/**
 * The library takes its settings and its other parts from where it was loaded, but only finds that out over HTTPS.
 * Otherwise it would go to Segment.
 */
const PRELUDE = `(function (script) {
  var stub = window[script.dataset.globalSegmentAnalyticsKey || 'analytics']
  if (stub && !stub._cdn) stub._cdn = script.src.split('/analytics.js/v1/')[0]
})(document.currentScript);
`

function findFolder(): string | undefined {
  try {
    return join(dirname(createRequire(resolve('index.js')).resolve(`${LIBRARY}/package.json`)), 'dist/umd')
  } catch {
    return undefined
  }
}

/** The copy that is installed for the working directory. It is read once, so no request reaches the disk. */
export class BrowserLibrary {
  readonly #files = new Map<string, { plain: Buffer; gzipped: Buffer }>()

  constructor() {
    const folder = findFolder()
    if (folder === undefined) return
    for (const name of readdirSync(folder).filter((name) => name === MAIN_FILE || /\.bundle\.\w+\.js$/.test(name))) {
      const plain = Buffer.from((name === MAIN_FILE ? PRELUDE : '') + readFileSync(join(folder, name), 'utf8'))
      this.#files.set(name, { plain, gzipped: gzipSync(plain) })
    }
  }

  get isInstalled(): boolean {
    return this.#files.has(MAIN_FILE)
  }

  /** Gives false if the path is not the library's. */
  serve(path: string, request: IncomingMessage, response: ServerResponse): boolean {
    const match = PATH.exec(path)
    if (!match) return false
    const file = this.#files.get(match[1] ?? MAIN_FILE)
    if (file === undefined) {
      const advice = this.isInstalled ? 'No such file.' : `Install ${LIBRARY} where the collector runs, and restart it.`
      response.writeHead(404, { 'content-type': 'text/plain' }).end(advice)
      return true
    }
    const takesGzip = /\bgzip\b/.test(String(request.headers['accept-encoding']))
    response
      .writeHead(200, {
        'content-type': 'text/javascript; charset=utf-8',
        'cache-control': 'public, max-age=300',
        'access-control-allow-origin': '*',
        vary: 'accept-encoding',
        ...(takesGzip && { 'content-encoding': 'gzip' }),
      })
      .end(takesGzip ? file.gzipped : file.plain)
    return true
  }
}
