// One of several processes on a spool directory. It runs each command of its parent, and answers when that is done.
import { writeSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from 'snowfeed'

const connection = connect(JSON.parse(process.env.CLIENT_OPTIONS))

const commands = {
  spool: (table, rows) => connection.table(table).appendRowsToSpool(rows),
  close: (options) => connection.close(options),
  /** Ends once `health()` names a problem that matches. */
  async awaitProblem(pattern) {
    while (!connection.health().problems.some(({ message }) => message.match(pattern))) await delay(10)
  },
  /** Spools until it is killed, prints the table and id of each row that is safe, and answers after the first ones. */
  async produce(name, tables) {
    let count = 0
    async function spoolSome(table) {
      const channel = connection.table(table)
      const rows = Array.from({ length: 1 + (count % 4) }, () => ({ id: `${name}-${count++}`, table }))
      await (rows.length === 1 ? channel.appendRowToSpool(rows[0]) : channel.appendRowsToSpool(rows))
      writeSync(1, rows.map(({ id }) => `${table} ${id}\n`).join(''))
    }
    async function keepSpooling(table) {
      for (;;) await Promise.all([spoolSome(table), delay(10)])
    }
    await Promise.all(tables.map(spoolSome))
    for (const table of tables) keepSpooling(table)
  },
}

process.on('message', async ([name, ...args]) => {
  await commands[name](...args)
  process.send('done')
})
process.send('started')
