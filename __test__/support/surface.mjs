// Lists every public name, one a line. Run it to print the list that `fixtures/surface.txt` pins.
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import { connect, createTableClient, metricsText } from 'snowfeed'
import { createCollector } from 'snowfeed/collector'
import { startEmulator } from 'snowfeed/emulator'
import { startKafkaSink } from 'snowfeed/kafka'
import { runCli } from './cli.mjs'
import { MemoryCluster } from './kafka.mjs'
import { ts } from './typescript.mjs'

const require = createRequire(import.meta.url)
const ENTRY_POINTS = Object.entries(require('snowfeed/package.json').exports).flatMap(([path, { types }]) =>
  types ? [{ name: `snowfeed${path.slice(1)}`, types: fileURLToPath(new URL(`../../${types}`, import.meta.url)) }] : [],
)

function* declaredNames() {
  const program = ts.createProgram(
    ENTRY_POINTS.map(({ types }) => types),
    { strict: true, target: ts.ScriptTarget.ES2022, lib: ['lib.es2022.d.ts'], types: [] },
  )
  const checker = program.getTypeChecker()
  // One entry point's type may inherit from another's.
  const isInEntryPoint = (node) => ENTRY_POINTS.some(({ types }) => types === node.getSourceFile().fileName)
  for (const { name, types } of ENTRY_POINTS) {
    for (const value of Object.keys(require(name))) yield `${name} value ${value}`
    for (const symbol of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(types)))) {
      const type = checker.getDeclaredTypeOfSymbol(symbol)
      const isOurs = (member) => member.declarations?.some(isInEntryPoint)
      const members = type.getProperties().filter((member) => isOurs(member) && /^[a-z]/.test(member.name))
      const choices = type.isUnion() ? type.types.filter((choice) => choice.isStringLiteral()) : []
      yield `${name} type ${symbol.name}`
      for (const member of members) yield `${name} type ${symbol.name}.${member.name}`
      for (const { value } of choices) yield `${name} type ${symbol.name} '${value}'`
    }
  }
}

async function* commandFlags(command = []) {
  const [options, subcommands = ''] = (await runCli([...command, '--help'])).stdout.split('Commands:')
  if (command.length > 0 && !subcommands) {
    for (const [, flag] of options.matchAll(/^ {2}(?:-\w, )?(--[a-z-]+)/gm)) yield `flag ${command.join(' ')} ${flag}`
  }
  for (const [, name] of subcommands.split('\n\n')[0].matchAll(/^ {2}(?!help)([a-z]+) /gm))
    yield* commandFlags([...command, name])
}

async function metricNames() {
  const emulator = await startEmulator()
  const client = await createTableClient({
    dbName: 'D',
    schemaName: 'S',
    tableName: 'T',
    properties: emulator.properties,
  })
  const connection = connect({ properties: emulator.properties })
  const collector = createCollector({ channel: connection.table('D.S.T'), writeKeys: { web: 'key' } })
  await collector.fetch(new Request('http://localhost/'))
  const consumer = new MemoryCluster('t', 1).consumer([])
  await (await startKafkaSink({ consumer, name: 'n', topics: { t: 'D.S.T' }, connection })).close()
  const text = metricsText()
  await Promise.all([client.close(), connection.close(), emulator.close()])
  return [
    ...Array.from(text.matchAll(/^# TYPE (.*)$/gm), ([, nameAndKind]) => `metric ${nameAndKind}`),
    ...Array.from(text.matchAll(/[{,](\w+)="/g), ([, label]) => `metric label ${label}`),
    ...Array.from(text.matchAll(/outcome="(\w+)"/g), ([, outcome]) => `metric outcome ${outcome}`),
    ...Array.from(text.matchAll(/cause="(\w+)"/g), ([, cause]) => `metric cause ${cause}`),
  ]
}

export async function publicSurface() {
  const names = [...declaredNames(), ...(await metricNames())]
  for await (const flag of commandFlags()) names.push(flag)
  return [...new Set(names)].sort()
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log((await publicSurface()).join('\n'))
