import type { KitGrant, KitObject } from './manifest'
import { comment, identifier, qualifiedName } from './quote'

/** One file of the kit. It notes each object and grant as it writes the SQL, so the manifest cannot drift from it. */
export class Script {
  readonly objects: KitObject[] = []
  readonly grants: KitGrant[] = []
  #text = ''

  get text(): string {
    return `${this.#text.trim()}\n`
  }

  /** Starts a paragraph. */
  explain(...lines: string[]): this {
    this.#text += `\n${lines.map(comment).join('\n')}\n`
    return this
  }

  run(statement: string): this {
    this.#text += `${statement};\n`
    return this
  }

  /** Only a view is replaced, because it holds nothing. */
  create(object: KitObject, ...lines: string[]): this {
    this.objects.push(object)
    const name = qualifiedName(object.name)
    const head =
      object.kind === 'VIEW'
        ? `CREATE OR REPLACE VIEW ${name} COPY GRANTS AS`
        : `CREATE ${object.kind} IF NOT EXISTS ${name}`
    return this.run([head, ...lines].join('\n'))
  }

  grant(privileges: string[], { kind, name }: KitObject, role: string): this {
    this.grants.push(...privileges.map((privilege) => ({ privilege, kind, name, role })))
    return this.run(`GRANT ${privileges.join(', ')} ON ${kind} ${qualifiedName(name)} TO ROLE ${identifier(role)}`)
  }
}

/** An indented list, one item a line. */
export const list = (items: string[]): string => items.map((item) => `  ${item}`).join(',\n')
