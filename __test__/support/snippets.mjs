import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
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
    page,
    where: `${page}:${text.slice(0, index).split('\n').length}`,
    language,
    /** A snippet that is a whole file names it in its first line. */
    file: /^\/\/ ([\w./]+\.m?js)\n/.exec(body)?.[1],
    code: body.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  })),
)

export const snippetsIn = (...languages) => SNIPPETS.filter(({ language }) => languages.includes(language))

/** The code of the first snippet on a page that has this text. */
export const snippetOf = (page, text) => SNIPPETS.find((each) => each.page === page && each.code.includes(text)).code

export function writeFiles(dir, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true })
    writeFileSync(join(dir, path), text)
  }
}

/** The text of each file that a page shows whole, by its name. */
export const filesOf = (page) =>
  Object.fromEntries(SNIPPETS.filter((each) => each.page === page && each.file).map(({ file, code }) => [file, code]))

const prose = (path) => readFileSync(path, 'utf8').replace(/^( *)```.*?^\1```/gms, '')
const anchorOf = (heading) =>
  heading
    .trim()
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-')
const anchorsIn = (path) => Array.from(prose(path).matchAll(/^#+ (.*)$/gm), ([, heading]) => anchorOf(heading))

/** The links of these pages that lead to no file, or to no heading, under `root`. */
export const deadLinks = (root, pages) =>
  pages.flatMap((page) =>
    Array.from(prose(join(root, page)).matchAll(/\]\((?!https?:)([^)]+)/g), ([, link]) => link).flatMap((link) => {
      const [path, anchor] = link.split('#')
      const target = join(root, path ? join(dirname(page), path) : page)
      return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor)) ? [] : `${page}: ${link}`
    }),
  )
