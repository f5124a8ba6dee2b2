import { count, describeError, print, printNote } from '../common'
import { SqlError, withSqlApi } from '../sql-api'
import { checkStatements } from './guard'
import { readStatements } from './kit-files'
import { headOf, placeOf, type Statement } from './split'

export interface DeployFlags {
  kit: string
  profile?: string
  dryRun?: boolean
}

const INSUFFICIENT_PRIVILEGES = '003001'

function failure(statement: Statement, done: number, error: unknown): Error {
  // The default profile is the producer's, whose user cannot sign in before the first deploy.
  const lacksPrivileges = error instanceof SqlError ? error.code === INSUFFICIENT_PRIVILEGES : done === 0
  const lines = [
    `${placeOf(statement)}: ${describeError(error)}`,
    `\n${statement.sql.replace(/^/gm, '  ')}\n`,
    ...(lacksPrivileges ? ["--profile must be an administrator's, with a role such as ACCOUNTADMIN."] : []),
    `${count(done, 'statement')} ran before this one. Fix the cause and deploy again.`,
  ]
  return new Error(lines.join('\n'))
}

export async function deploy({ kit, profile, dryRun }: DeployFlags): Promise<void> {
  const statements = readStatements(kit)
  checkStatements(statements)
  if (dryRun) {
    for (const statement of statements) print(`-- ${placeOf(statement)}\n${statement.sql};\n`)
    printNote(`Dry run: ${count(statements.length, 'statement')} would run.`)
    return
  }
  await withSqlApi(profile, async (api) => {
    for (const [done, statement] of statements.entries()) {
      printNote(`[${done + 1}/${statements.length}] ${placeOf(statement)} ${headOf(statement)}`)
      await api.run(statement.sql).catch((error: unknown) => {
        throw failure(statement, done, error)
      })
    }
  })
  print(`Ran ${count(statements.length, 'statement')}. Check the result with \`snowfeed validate\`.`)
}
