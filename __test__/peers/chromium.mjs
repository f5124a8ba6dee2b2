import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { loadPeer } from './installed.mjs'

const NAMES = ['google-chrome', 'chromium']
const CHROMIUM = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((dir) => join(dir, name))).find(
  existsSync,
)

export function hasChromium(t) {
  if (CHROMIUM) return true
  const reason = 'chromium is not installed: run scripts/peers.sh'
  if (process.env.CI === 'true') throw new Error(reason)
  t.skip(reason)
  return false
}

/** `strayRequests` gathers every request of the pages that is not for loopback. */
export async function openBrowser(t) {
  const { chromium } = loadPeer('trackers', 'playwright-core')
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu', '--disable-quic'] })
  t.after(() => browser.close())
  const context = await browser.newContext()
  // With only loopback the browser takes itself to be offline, and the libraries would then send nothing.
  await context.addInitScript(() => Object.defineProperty(navigator, 'onLine', { value: true }))
  const strayRequests = []
  context.on(
    'request',
    (request) => /^http:\/\/(127\.0\.0\.1|localhost):/.test(request.url()) || strayRequests.push(request.url()),
  )
  async function visit(url) {
    const page = await context.newPage()
    await page.goto(url)
    return page
  }
  return { visit, strayRequests }
}
