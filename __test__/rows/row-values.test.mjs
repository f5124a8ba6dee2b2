import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { runInNewContext, runInThisContext } from 'node:vm'
import { MIB, range, start, thrown } from '../support/setup.mjs'

/** The text that the rows have on the wire. */
async function wire(t, rows, options) {
  const { channel, lines } = await start(t, options)
  for (const row of rows) channel.appendRow(row)
  await channel.waitForFlush()
  return lines()
}

async function assertAsJson(t, rows) {
  const expected = rows.map((row) => JSON.stringify(row)).sort()
  assert.deepEqual((await wire(t, rows)).sort(), expected)
}

const nest = (levels, wrap) => range(levels).reduce(wrap, 1)

// Each value is source text, so that it can be built in either realm.
const VALUES = {
  'a Date in 1969': ['new Date(-86400001)', '"1969-12-30T23:59:59.999Z"'],
  'a Date just after the epoch': ['new Date(1)', '"1970-01-01T00:00:00.001Z"'],
  'the extreme Dates': [
    '[new Date(8.64e15), new Date(-8.64e15)]',
    '["+275760-09-13T00:00:00.000Z","-271821-04-20T00:00:00.000Z"]',
  ],
  'a Date with its own toJSON': ['Object.assign(new Date(0), { toJSON: () => "mine" })', '"mine"'],
  'numbers that are not finite': ['[NaN, Infinity, -Infinity, -0]', '[null,null,null,0]'],
  'values that JSON leaves out': ['{ a: undefined, b() {}, c: Symbol(), [Symbol()]: 1, d: null }', '{"d":null}'],
  'the same in an array': ['[undefined, () => {}, Symbol(), , 1]', '[null,null,null,null,1]'],
  'boxed primitives': ['[Object(1.5), Object("s"), Object(false), Object(5n)]', '[1.5,"s",false,5]'],
  'an instance of a class': ['new (class { own = 1; get inherited() { return 2 } })()', '{"own":1}'],
  'inherited and hidden fields': ['Object.create({ inherited: 1 }, { hidden: { value: 2 } })', '{}'],
  'an object without a prototype': ['Object.assign(Object.create(null), { a: 1 })', '{"a":1}'],
  'a proxy': ['[new Proxy({ a: 1 }, {}), new Proxy([1], {})]', '[{"a":1},[1]]'],
  'toJSON, which is told its key': ['{ k: { toJSON: (k) => k }, l: [{ toJSON: (k) => k }] }', '{"k":"k","l":["0"]}'],
  'toJSON that gives nothing': ['{ a: { toJSON() {} }, b: [{ toJSON() {} }] }', '{"b":[null]}'],
  'toJSON that gives itself': ['{ a: 1, toJSON() { return this } }', '{"a":1}'],
  'a field named toJSON': ['{ toJSON: 1 }', '{"toJSON":1}'],
  bigints: ['[0n, -1n, 2n ** 63n, -(10n ** 38n) + 1n]', `[0,-1,9223372036854775808,-${'9'.repeat(38)}]`],
  'a Uint8Array': ['new Uint8Array([0, 251, 255, 254, 0]).subarray(1, 4)', '"+//+"'],
  'other typed arrays': [
    '[new Int16Array([-1, 2]), new Float64Array([0.5, NaN]), new BigInt64Array([-3n]), new Uint8ClampedArray([4])]',
    '[[-1,2],[0.5,null],[-3],[4]]',
  ],
  'a Set': ['new Set([1, "a", new Set([2n]), undefined])', '[1,"a",[2],null]'],
  'a Map': ['new Map([["b", 1], ["a", new Map()], ["gone", undefined]])', '{"b":1,"a":{}}'],
  'lone surrogates': ['{ "k\\ud800": "\\udc00a\\ud83d\\ude00\\ud83d" }', '{"k\ufffd":"\ufffda😀\ufffd"}'],
  'a lone surrogate in a long string': ['"a".repeat(5000) + "\\ud800"', `"${'a'.repeat(5000)}\ufffd"`],
  'one object in two places': ['((shared) => [shared, shared])({ a: 1 })', '[{"a":1},{"a":1}]'],
}

const REFUSED = {
  'an invalid Date': ['{ outer: { list: [0, new Date(NaN)] } }', /outer\.list\[1\]/],
  'a cycle': ['((row) => { row.outer.back = row; return row })({ outer: {} })', /outer\.back/],
  'a cycle through a Set': ['((set) => ({ members: set.add(set) }))(new Set())', /members/],
  'a Map with a key that is not a string': ['{ lookup: new Map([[{}, 1]]) }', /lookup/],
  'toJSON that never ends': ['{ deep: { toJSON() { return { again: this } } } }', /deep/],
}

for (const [realm, run] of [
  ['this realm', runInThisContext],
  ['another realm', runInNewContext],
]) {
  describe(`values from ${realm}`, () => {
    test('reach the wire as documented', async (t) => {
      const { channel, lines } = await start(t)
      for (const [name, [source, expected]] of Object.entries(VALUES)) {
        await t.test(name, async () => {
          await channel.appendRowWithWait(run(`({ v: ${source} })`))
          assert.equal(lines().at(-1), `{"v":${expected}}`)
        })
      }
    })

    test('an Error gives its name, message, stack and own fields', async (t) => {
      const error = run('Object.assign(new RangeError("too far"), { code: 7 })')
      const [line] = await wire(t, [{ error }])
      assert.deepEqual(JSON.parse(line).error, { name: 'RangeError', message: 'too far', stack: error.stack, code: 7 })
    })

    test("an Error's own name is written once", async (t) => {
      const [line] = await wire(t, [{ error: run('Object.assign(new Error("m"), { name: "Mine", stack: "s" })') }])
      assert.equal(line, '{"error":{"name":"Mine","message":"m","stack":"s"}}')
    })

    test('are refused with the path to the value', async (t) => {
      const { channel } = await start(t)
      for (const [name, [source, message]] of Object.entries(REFUSED)) {
        const row = run(`(${source})`)
        assert.throws(() => channel.appendRow(row), { errorCode: 'InvalidArgument', message }, name)
      }
    })

    test('a row must come out as an object', async (t) => {
      const { channel, lines } = await start(t)
      const others = 'null, undefined, 1, "{}", true, 1n, [], () => {}, new Date(0), new Set(), new Uint8Array(1)'
      for (const row of run(`[${others}, Object("s"), { toJSON: () => 1 }, { toJSON() {} }]`)) {
        assert.throws(() => channel.appendRow(row), { errorCode: 'InvalidArgument' })
      }
      await channel.appendRowsWithWait(run('[{}, new Map([["a", 1]]), { toJSON: () => ({ b: 2 }) }]'))
      assert.deepEqual(lines(), ['{}', '{"a":1}', '{"b":2}'])
    })
  })
}

describe('binary values', () => {
  const bytes = Buffer.from('é"\n?>')
  for (const [format, expected] of [
    [undefined, 'w6kiCj8+'],
    ['BASE64', 'w6kiCj8+'],
    ['HEX', 'c3a9220a3f3e'],
    ['UTF-8', 'é"\n?>'],
  ]) {
    test(`follow binary_input_format ${format ?? 'by default'}`, async (t) => {
      const properties = format && { binary_input_format: format }
      const { client, channel, lines } = await start(t, { properties })
      await channel.appendRowWithWait({ buffer: bytes, array: new Uint8Array(bytes), empty: Buffer.alloc(0) })
      assert.deepEqual(JSON.parse(lines()[0]), { buffer: expected, array: expected, empty: '' })
      assert.deepEqual([client.binaryInputFormat, channel.binaryInputFormat], Array(2).fill(format ?? 'BASE64'))
    })
  }

  test('are padded in base64, at any length', async (t) => {
    const buffers = [1, 2, 3, 100_000].map((length) => Buffer.alloc(length, 'f0f1f2f3f4', 'hex'))
    assert.deepEqual(await wire(t, [{ buffers }]), [
      JSON.stringify({ buffers: buffers.map((buffer) => buffer.toString('base64')) }),
    ])
  })
})

describe('keys', () => {
  test('are sent unchanged', (t) =>
    assertAsJson(t, [
      { lower: 1, UPPER: 2, '"Quoted"': 3, 'with space': 4, '': 5, 'a\\b\n': 6, größe: 7, '😀': 8, 2: 9, 1: 10 },
      JSON.parse('{"__proto__":1,"constructor":2,"hasOwnProperty":3}'),
      { ['k'.repeat(70_000)]: 1 },
    ]))

  test('may be ids that never repeat', (t) =>
    assertAsJson(
      t,
      range(70_000).map((id) => ({ id, byUser: { [`user-${id}`]: id } })),
    ))

  test('may number tens of thousands in one row', (t) =>
    assertAsJson(t, [Object.fromEntries(range(70_000).map((id) => [`k${id}`, id])), { k0: 'next' }]))

  test('are not confused between rows of similar shape', (t) =>
    assertAsJson(t, [
      { a: 1, b: 2 },
      { b: 1, a: 2 },
      { a: 1 },
      { a: 1, b: 2, c: 3 },
      { a: undefined, b: 2 },
      { 'a,b': 1 },
      { a: { a: { b: 1 }, b: 2 }, b: 3 },
    ]))

  test('first seen in a refused row are right in the next one', async (t) => {
    const { channel, lines } = await start(t)
    thrown(() => channel.appendRow({ fresh: { inner: 1 }, last: new Date(Number.NaN) }))
    await channel.appendRowsWithWait([{ other: 0 }, { fresh: { inner: 1 }, last: 2 }])
    assert.deepEqual(lines(), ['{"other":0}', '{"fresh":{"inner":1},"last":2}'])
  })

  test("are not widened by a field on Object's prototype", async (t) => {
    const row = runInNewContext('Object.prototype.polluted = 1; ({ a: { b: 1 } })')
    assert.deepEqual(await wire(t, [row]), ['{"a":{"b":1}}'])
  })
})

test('strings of any length and script are sent intact', (t) => {
  const lengths = [0, 1, 15, 16, 31, 32, 63, 64, 65, 127, 128, 255, 256, 16_384, 65_535, 65_536, 200_000]
  const rows = lengths.flatMap((length) =>
    ['a', 'é', '語', '😀', '"', '\u0001'].map((unit) => ({
      all: unit.repeat(length),
      last: 'a'.repeat(length) + unit,
    })),
  )
  return assertAsJson(t, [...rows, { everyByte: String.fromCharCode(...range(256), 0x2028, 0x2029, 0xfeff) }])
})

describe('limits', () => {
  test('nesting of 128 levels is accepted, and 129 is not', async (t) => {
    const { channel, lines } = await start(t)
    for (const wrap of [(a) => ({ a }), (a) => [a]]) {
      const deepest = { a: nest(127, wrap) }
      await channel.appendRowWithWait(deepest)
      assert.equal(lines().at(-1), JSON.stringify(deepest))
      assert.throws(() => channel.appendRow({ a: nest(128, wrap) }), { errorCode: 'InvalidArgument', message: /128/ })
    }
  })

  for (const [name, value] of Object.entries({
    ASCII: () => 'x'.repeat(15 * MIB),
    'three-byte characters': () => '語'.repeat(5 * MIB),
    'characters that need escapes': () => '\u0001'.repeat(3 * MIB),
    'bytes, once in base64': () => Buffer.alloc(12 * MIB),
    'long numbers': () => Array(900_000).fill(-Math.PI * 1e-100),
  })) {
    test(`a row over 15 MiB of ${name} is refused`, async (t) => {
      const { channel, ids } = await start(t)
      assert.throws(() => channel.appendRow({ id: 9, big: value() }), { errorCode: 'InvalidArgument' })
      await channel.appendRowWithWait({ id: 0 })
      assert.deepEqual(ids(), [0])
    })
  }
})

describe('code that runs while a row is read', () => {
  const cause = new Error('broken')
  const raise = () => {
    throw cause
  }
  const withGetter = (get) => Object.defineProperty({ before: 1 }, 'field', { get, enumerable: true })

  for (const [name, build] of [
    ['a getter', withGetter],
    ['toJSON', (toJSON) => ({ before: 1, field: { toJSON } })],
  ]) {
    test(`${name} that throws refuses the row, with the cause`, async (t) => {
      const { channel, lines } = await start(t)
      channel.appendRow({ id: 0 })
      const error = thrown(() => channel.appendRow({ outer: build(raise) }))
      assert.equal(error.errorCode, 'InvalidArgument')
      assert.equal(error.cause, cause)
      assert.match(error.message, /outer\.field/)
      await channel.appendRowWithWait({ id: 1 })
      assert.deepEqual(lines(), ['{"id":0}', '{"id":1}'])
    })

    test(`${name} runs once`, async (t) => {
      let calls = 0
      const [line] = await wire(t, [{ outer: build(() => ++calls), long: 'é'.repeat(200_000) }])
      assert.deepEqual([JSON.parse(line).outer.field, calls], [1, 1])
    })

    test(`${name} may append and flush`, async (t) => {
      const { channel, lines } = await start(t)
      const inner = { inner: { text: 'x'.repeat(100_000) } }
      let innerAppend
      const row = build(() => {
        innerAppend = channel.appendRowWithWait(inner)
        channel.initiateFlush()
        return 2
      })
      await channel.appendRowsWithWait([{ first: 0 }, { row, after: 3 }])
      await innerAppend
      const expected = ['{"first":0}', JSON.stringify(inner), '{"row":{"before":1,"field":2},"after":3}']
      assert.deepEqual(lines().sort(), expected)
    })

    test(`a row that ${name} appends lands even if the outer row is refused`, async (t) => {
      const { channel, lines } = await start(t)
      const row = build(() => {
        channel.appendRow({ before: 'inner' })
        raise()
      })
      assert.throws(() => channel.appendRow(row), { errorCode: 'InvalidArgument' })
      await channel.waitForFlush()
      assert.deepEqual(lines(), ['{"before":"inner"}'])
    })
  }

  test('a row whose getter closes the client still lands', async (t) => {
    const { client, channel, lines } = await start(t)
    let closing
    const row = withGetter(() => {
      closing = client.close()
    })
    await Promise.all([channel.appendRowWithWait(row), closing])
    assert.deepEqual([client.isClosed, lines()], [true, ['{"before":1}']])
  })

  test('a getter that changes its own row gives what JSON.stringify gives', async (t) => {
    const build = () => ({
      get first() {
        delete this.second
        this.added = 4
        return 1
      },
      second: 2,
      third: 3,
    })
    assert.deepEqual(await wire(t, [build()]), [JSON.stringify(build())])
  })
})

test('large rows in one append are each measured, and arrive unchanged', async (t) => {
  const { channel, lines } = await start(t)
  const large = (id, bytes) => ({ id, nested: { pad: 'é'.repeat(bytes / 2) } })
  const rows = [{ id: 0 }, large(1, 6e6), { id: 2 }, large(3, 6e6)]
  assert.throws(() => channel.appendRows([...rows, large(4, 16e6)]), { message: /rows\[4\].*15 MiB/ })
  await channel.appendRowsWithWait(rows)
  assert.ok(
    lines()
      .sort()
      .every((line, id) => line === JSON.stringify(rows[id])),
  )
  assert.equal(lines().length, 4)
})
