// Checks that a header's names can be those of columns.
import { defectOfName } from '../../../sql/names'
import { shown } from '../../output'
import { type Problem, Unsettled } from '../source'
import type { Row } from './separator'

/** `hasContent` says for each column whether any row has a value in it. One that has none needs no name. */
export function checkNames({ line, fields: names }: Row, hasContent: boolean[]): void {
  const firstWithName = new Map<string, number>()
  const problems = hasContent.flatMap((isNeeded, index): Problem[] => {
    const [name = '', column] = [names[index], index + 1]
    const twin = firstWithName.get(name.toLowerCase())
    if (name !== '' && twin === undefined) firstWithName.set(name.toLowerCase(), column)
    const defect = name.includes('\ufffd') ? 'is not valid text' : defectOfName(name)
    if (name === '') return isNeeded ? [{ line, message: `Column ${column} has values and no name. Give it one.` }] : []
    if (defect) return [{ line, message: `The name of column ${column} ${defect}. Choose another.` }]
    if (twin === undefined) return []
    const sameName = names[twin - 1] === name ? '' : ', since Snowflake ignores case'
    return [{ line, message: `Columns ${twin} and ${column} are both named ${shown(name)}${sameName}. Rename one.` }]
  })
  const last = problems.at(-1)
  if (!last) return
  last.message += ' If the names are on another line, give --header-line.'
  throw new Unsettled(problems)
}
