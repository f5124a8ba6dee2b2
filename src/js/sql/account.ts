import type { KitNames } from './names'
import { identifier, literal } from './quote'
import { Script } from './script'

export function rolesScript({ admin, producer, analyst, user }: KitNames, publicKey: string): Script {
  const grantRole = (role: string, to: string) => `GRANT ROLE ${identifier(role)} TO ${to}`
  return new Script()
    .explain('Run the files in order, as ACCOUNTADMIN. Every statement is safe to run again.')
    .explain('The producer only writes, the analyst only reads, and the admin does both and operates the pipeline.')
    .create({ kind: 'ROLE', name: [admin] })
    .create({ kind: 'ROLE', name: [producer] })
    .create({ kind: 'ROLE', name: [analyst] })
    .run(grantRole(producer, `ROLE ${identifier(admin)}`))
    .run(grantRole(analyst, `ROLE ${identifier(admin)}`))
    .run(grantRole(admin, 'ROLE SYSADMIN'))
    .explain('The user in profile.json. The key is set apart, so that a new one also reaches a user that exists.')
    .create({ kind: 'USER', name: [user] }, '  TYPE = SERVICE', `  DEFAULT_ROLE = ${identifier(producer)}`)
    .run(`ALTER USER ${identifier(user)} SET RSA_PUBLIC_KEY = ${literal(publicKey)}`)
    .run(grantRole(producer, `USER ${identifier(user)}`))
}

export function databaseScript(names: KitNames): Script {
  const { admin, producer, analyst, warehouse, database } = names
  const script = new Script()
    .explain('Streaming needs no warehouse. This one runs the Dynamic Tables, the alert and your queries.')
    .create(
      warehouse,
      '  WAREHOUSE_SIZE = XSMALL',
      '  AUTO_SUSPEND = 60',
      '  AUTO_RESUME = TRUE',
      '  INITIALLY_SUSPENDED = TRUE',
    )
    .grant(['USAGE'], warehouse, analyst)
    .grant(['OPERATE', 'MONITOR', 'MODIFY'], warehouse, admin)
    .explain('The database, with schemas for the rows as they arrive, for analytics and for monitoring.')
    .create(database)
  for (const schema of names.schemas) script.create(schema)

  script
    .explain('The producer sees only the schema that it writes to.')
    .grant(['USAGE'], database, producer)
    .grant(['USAGE'], names.streamingSchema, producer)
    .grant(['USAGE'], database, analyst)
  for (const schema of names.schemas) {
    script
      .grant(['USAGE'], schema, analyst)
      .grant(['CREATE TABLE', 'CREATE VIEW', 'CREATE DYNAMIC TABLE', 'CREATE PIPE', 'CREATE ALERT'], schema, admin)
  }
  return script
}
