// Segment's and RudderStack's browser libraries in Chromium, on a page from another origin than the collector's.
import assert from 'node:assert/strict'
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { KEY, serve } from '../collector/support.mjs'
import { startExample } from '../support/clickstream-example.mjs'
import { collectProject, TABLE } from '../support/collect.mjs'
import { outage, range, until } from '../support/setup.mjs'
import { hasChromium, openBrowser } from './chromium.mjs'
import { loadPeer, PEERS } from './installed.mjs'
import { isolatedTests } from './isolated.mjs'

const MODULES = join(PEERS, 'trackers/node_modules')
const PROPERTIES = { text: 'größe\n😀', list: [1.5, null, { deep: true }] }

/** Segment's own snippet, with the one URL changed. */
const snippet = (url) =>
  `<script>${loadPeer('trackers', '@segment/snippet').min({ apiKey: KEY }).replace('https://cdn.segment.com', url)}</script>`

const withLibrary = (script) => `<script src="/library.js"></script><script>${script}</script>`
const fromNpm = (url, options = {}) =>
  withLibrary(
    `analytics = AnalyticsNext.AnalyticsBrowser.load({ writeKey: '${KEY}', cdnURL: '${url}' }, ${JSON.stringify(options)})`,
  )

/** A site on localhost, whose page is `html(collectorUrl)`, and a collector on 127.0.0.1. */
async function openSite(t, html, { library = '@segment/analytics-next/dist/umd/index.js', isAllowed = true } = {}) {
  const { emulator, start, cwd } = await collectProject(t)
  symlinkSync(MODULES, join(cwd, 'node_modules'))
  const site = await serve(t, (request, response) => {
    const isScript = request.url === '/library.js'
    response.writeHead(200, { 'content-type': `${isScript ? 'text/javascript' : 'text/html'}; charset=utf-8` })
    response.end(
      isScript
        ? readFileSync(join(MODULES, library))
        : `<title>Shop</title><a href="/next">Next</a>${html(collector.url)}`,
    )
  }).then((url) => url.replace('127.0.0.1', 'localhost'))
  const flags = ['--allow-origin', isAllowed ? site : 'https://other.example.com']
  const collector = await start(flags)
  const { visit, strayRequests } = await openBrowser(t)
  const rows = () => emulator.rows(TABLE)
  async function landed(count, isWanted = () => true) {
    const unique = () => [
      ...new Map(
        rows()
          .filter(isWanted)
          .map((row) => [row.ID, row]),
      ).values(),
    ]
    await until(() => unique().length >= count)
    assert.deepEqual(strayRequests, [])
    return unique()
  }
  const restart = () => start([...flags, '--port', new URL(collector.url).port])
  return { page: await visit(`${site}/?utm_source=mail`), site, emulator, collector, restart, rows, landed }
}

const whenReady = (page) => page.evaluate(() => new Promise((resolve) => analytics.ready(() => resolve())))
const named = (event) => (row) => row.EVENT === event

/**
 * The collector is frozen until the page is gone, so the browser has to finish the request by itself. The library sends
 * from a timer, so an event that is made in `pagehide` may never leave it.
 */
async function closeWithEvent({ page, collector, landed }) {
  process.kill(collector.pid, 'SIGSTOP')
  await Promise.all([page.waitForRequest('**/v1/s'), page.evaluate(() => void analytics.screen('Left'))])
  await page.close()
  // The browser cancels a page's requests a moment after the page has closed, and nothing tells when.
  await delay(1000)
  process.kill(collector.pid, 'SIGCONT')
  await landed(1, (row) => row.NAME === 'Left')
}

await isolatedTests(
  import.meta.url,
  'trackers',
  {
    async "Segment's snippet with its URL changed sends all six types whole, and one more as the page closes"(t) {
      const opened = await openSite(t, snippet)
      const { page, site, landed } = opened
      await whenReady(page)
      await page.evaluate(async (properties) => {
        await analytics.track('Paid', properties)
        await analytics.identify('u1', properties)
        await analytics.group('g1', properties)
        await analytics.screen('Cart', properties)
        await analytics.alias('u1', 'old')
      }, PROPERTIES)
      const row = Object.fromEntries((await landed(6)).map((each) => [each.TYPE, each]))
      assert.deepEqual([row.track.EVENT, row.track.PROPERTIES, row.track.USER_ID], ['Paid', PROPERTIES, undefined])
      assert.deepEqual([row.identify.USER_ID, row.identify.TRAITS], ['u1', PROPERTIES])
      assert.deepEqual([row.group.GROUP_ID, row.group.TRAITS], ['g1', PROPERTIES])
      assert.deepEqual([row.screen.NAME, row.screen.PROPERTIES], ['Cart', PROPERTIES])
      assert.deepEqual([row.alias.PREVIOUS_ID, row.alias.USER_ID], ['old', 'u1'])
      assert.deepEqual([row.page.PROPERTIES.title, row.page.PROPERTIES.url], ['Shop', `${site}/?utm_source=mail`])
      const anonymousId = await page.evaluate(() => analytics.user().anonymousId())
      for (const { ANONYMOUS_ID, CONTEXT } of Object.values(row)) {
        assert.deepEqual([ANONYMOUS_ID, CONTEXT.ip, CONTEXT.campaign], [anonymousId, '127.0.0.1', { source: 'mail' }])
        assert.match(CONTEXT.userAgent, /Chrome/)
      }

      // The library loads the code for this from the collector too.
      await page.evaluate(() => analytics.trackLink(document.querySelector('a'), 'Followed'))
      await Promise.all([page.waitForURL('**/next'), page.click('a')])
      await landed(1, named('Followed'))
      await whenReady(page)
      await closeWithEvent(opened)
    },

    async 'the library from npm sends a burst that is larger than the browser keeps alive, on a wrong clock'(t) {
      const opened = await openSite(t, fromNpm)
      const { page, landed } = opened
      await whenReady(page)
      await page.clock.setSystemTime(new Date('2001-01-01'))
      await page.evaluate((ids) => ids.map((id) => analytics.track('Scrolled', { id })).length, range(200))
      for (const { TIMESTAMP, ORIGINAL_TIMESTAMP } of await landed(200)) {
        assert.match(ORIGINAL_TIMESTAMP, /^2001/)
        assert.ok(Math.abs(Date.parse(TIMESTAMP) - Date.now()) < 3_600_000)
      }
      await closeWithEvent(opened)
    },

    async 'with batching, what waits in the batch is sent as the page closes'(t) {
      const options = {
        integrations: {
          'Segment.io': { deliveryStrategy: { strategy: 'batching', config: { size: 100, timeout: 600_000 } } },
        },
      }
      const { page, rows, landed } = await openSite(t, (url) => fromNpm(url, options))
      await page.evaluate(async () => void (await Promise.all([analytics.track('One'), analytics.track('Two')])))
      assert.deepEqual(rows(), [])
      await page.close({ runBeforeUnload: true })
      assert.deepEqual((await landed(2)).map(({ EVENT, CONTEXT }) => `${EVENT} ${CONTEXT.ip}`).sort(), [
        'One 127.0.0.1',
        'Two 127.0.0.1',
      ])
    },

    async 'events from before, during and after a killed collector in an outage all arrive'(t) {
      const { page, emulator, collector, restart, landed } = await openSite(t, fromNpm)
      const endOutage = outage(emulator)
      const track = (event) => page.evaluate(async (name) => void (await analytics.track(name)), event)
      await Promise.all([
        page.waitForResponse((response) => response.url().endsWith('/v1/t') && response.ok()),
        track('Before'),
      ])
      await collector.stop('SIGKILL')
      await Promise.all([page.waitForEvent('requestfailed'), track('During')])
      await restart()
      await track('After')
      endOutage()
      assert.deepEqual((await landed(3)).map(({ EVENT }) => EVENT).sort(), ['After', 'Before', 'During'])
    },

    async 'a page of an origin that is not listed stores nothing, even with a beacon'(t) {
      const { page, collector, rows } = await openSite(t, () => '', { isAllowed: false })
      const body = JSON.stringify({ writeKey: KEY, userId: 'u1', event: 'Sneaked' })
      await page.evaluate(([url, text]) => navigator.sendBeacon(`${url}/v1/t`, text), [collector.url, body])
      await until(() => /origin is not among the allowed ones.*localhost/.test(collector.output.stderr))
      await collector.stop()
      assert.deepEqual(rows(), [])
    },

    async "RudderStack's browser library sends by request and by beacon"(t) {
      for (const useBeacon of [false, true]) {
        const options = (url) =>
          JSON.stringify({ configUrl: url, useBeacon, beaconQueueOptions: { flushQueueInterval: 100 } })
        const html = (url) =>
          withLibrary(
            `analytics = new rudderanalytics.RudderAnalytics(); analytics.load('${KEY}', '${url}', ${options(url)})`,
          )
        const { page, landed } = await openSite(t, html, {
          library: '@rudderstack/analytics-js/dist/npm/modern/bundled/umd/index.js',
        })
        await whenReady(page)
        await page.evaluate(
          (properties) => [analytics.identify('u1', { plan: 'pro' }), analytics.track('Paid', properties)].length,
          { sum: 1.5 },
        )
        const row = Object.fromEntries((await landed(2)).map((each) => [each.TYPE, each]))
        assert.deepEqual([row.identify.USER_ID, row.identify.TRAITS], ['u1', { plan: 'pro' }])
        assert.deepEqual([row.track.PROPERTIES, row.track.CONTEXT.ip], [{ sum: 1.5 }, '127.0.0.1'])
      }
    },

    async 'the page of examples/clickstream sends its events, and a beacon as it closes'(t) {
      const { url, emulator } = await startExample(t)
      const page = await (await openBrowser(t)).visit(url)
      await page.click('#sign-in')
      await page.click('#add')
      await page.waitForSelector('li:nth-child(3)')
      assert.deepEqual((await page.locator('li').allTextContents()).sort(), [
        'identify: 200',
        'page: 200',
        'track: 200',
      ])
      await page.close({ runBeforeUnload: true })
      await until(() => emulator.rows(TABLE).length === 4)
      assert.equal(emulator.rows(TABLE).find(named('Page Left')).USER_ID, 'user-1')
    },
  },
  hasChromium,
)
