import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../../', import.meta.url))

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
].map((page) => ({ page, text: readFileSync(join(ROOT, page), 'utf8').replaceAll('\r\n', '\n') }))

/** Every fenced block of the README and the docs. One with no language is a diagram or sample output. */
export const SNIPPETS = PAGES.flatMap(({ page, text }) =>
  Array.from(text.matchAll(/^( *)```(\w*)\n(.*?)^\1```$/gms), ({ 1: indent, 2: language, 3: body, index }) => ({
    where: `${page}:${text.slice(0, index).split('\n').length}`,
    language,
    code: body.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  })),
)

export const snippetsIn = (...languages) => SNIPPETS.filter(({ language }) => languages.includes(language))

/** The code of the first snippet on a page that has this text. */
export const snippetOf = (page, text) =>
  SNIPPETS.find(({ where, code }) => where.startsWith(`${page}:`) && code.includes(text)).code
