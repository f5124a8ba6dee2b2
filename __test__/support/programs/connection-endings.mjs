// The ways in which a program with a connection can end. The first argument picks one.
import { connect } from 'snowfeed'

const { dbName, schemaName, properties, spool } = JSON.parse(process.env.CLIENT_OPTIONS)
const connection = connect({ dbName, schemaName, properties, spool })
const tables = ['A', 'B', 'C'].map((name) => connection.table(name))

function appendRows() {
  for (const table of tables) table.appendRow({ id: 0 })
}

const endings = {
  unused() {},
  async ready() {
    await connection.ready(3_600_000)
    console.log('ready')
  },
  async idle() {
    await connection.openChannel('A', { name: 'EU' })
    appendRows()
    await connection.waitForFlush(3_600_000)
  },
  async closed() {
    appendRows()
    await connection.close({ timeoutMs: 3_600_000 })
  },
  pending: appendRows,
  async refused() {
    await tables[0].appendRowWithWait({ id: 0 }).catch((error) => console.log(error.errorCode))
  },
}
await endings[process.argv[2]]()
