// Decides on the decimal mark of each column of numbers.
import type { DecimalMark, NumberSurvey } from '../../../native/messages'
import { type Column, type Decision, type Table, theOnly, UNREAD } from './column'

const MARKS: DecimalMark[] = ['point', 'comma']
/** The decimal mark of the countries that use each separator. */
const USUAL_MARKS: Record<string, DecimalMark | undefined> = { ',': 'point', ';': 'comma' }
/** A column is in doubt if it has one malformed value for this many good ones. */
const GOOD_PER_MALFORMED = 20

const marksOf = ({ numbers }: Column) => MARKS.filter((mark) => numbers[mark].proofs > 0)

/** Prices such as `12,50` ascend too, but have two decimals throughout. */
const couldBeLists = ({ comma }: NumberSurvey, mark: DecimalMark, separator: string) =>
  mark === 'comma' && separator === ',' && comma.singleDigits > 0 && comma.ascending === comma.proofs

/** The marks that the file's columns show. Against the separator, `1,2` is as likely a list, and `1.2` a version. */
export function marksShown({ columns, separator }: Table): DecimalMark[] {
  const isClear = ({ type, numbers }: Column, mark: DecimalMark) =>
    type === 'number' &&
    !couldBeLists(numbers, mark, separator) &&
    numbers[mark].proofs > ((USUAL_MARKS[separator] ?? mark) === mark ? 0 : numbers[mark].singleDigits)
  return MARKS.filter((mark) => columns.some((column) => isClear(column, mark)))
}

/** Why values that would be rewritten as numbers with this mark may be no numbers at all. */
function otherMeaningOf({ numbers }: Column, mark: DecimalMark, separator: string, shown: DecimalMark[]) {
  const { count, decorated, malformed, firstGroups } = numbers
  const { proofs, whole } = numbers[mark]
  if (couldBeLists(numbers, mark, separator) && !shown.includes('comma'))
    return 'commas between digits that could be lists'
  if ((mark === 'comma' || decorated > 0) && malformed * GOOD_PER_MALFORMED >= proofs)
    return 'numbers, and also digits with points or commas that make no number'
  const areAlike = whole === proofs && firstGroups.filter(Boolean).length === 1
  if (mark === 'point') return areAlike && firstGroups[0] ? 'groups of three digits that could be lists' : undefined
  if (areAlike && whole === count && (count > 2 || separator === ',' || shown.includes('point')))
    return 'groups of digits that could be codes'
  return separator === ',' && shown.includes('point')
    ? 'commas between digits, where others have decimal points'
    : undefined
}

/** Among `1,234` and `12,500`, a rare `1,23` may have lost a digit, since fractions there would have three. */
function mayBeSlips({ numbers }: Column, mark: DecimalMark): boolean {
  const { proofs, short, padded } = numbers[mark]
  return short === proofs && padded > 0 && proofs * 2 <= numbers.doubtful
}

export function decideNumbers(column: Column, { separator, options }: Table, shown: DecimalMark[]): Decision {
  const [{ decimal }, { numbers }, marks] = [options, column, marksOf(column)]
  const own = theOnly(marks)
  const isProven = own && (!mayBeSlips(column, own) || (theOnly(shown) === own && own === USUAL_MARKS[separator]))
  const mark = isProven ? own : (decimal ?? (own ? undefined : theOnly(shown)))
  const reading = { type: 'number', mark: mark ?? 'point' } as const
  if (numbers.doubtful > 0 && !mark) {
    const what = 'numbers whose point or comma could mark either decimals or thousands'
    const flag = "--decimal point or --decimal comma for the file's decimal mark"
    return { reading, doubts: [{ line: numbers.doubtfulLine, what, flag }] }
  }
  const what = isProven && !column.isChosen && otherMeaningOf(column, own, separator, shown)
  if (what && !decimal) return { reading, doubts: [{ line: null, what, flag: `--decimal ${own} if they are numbers` }] }
  if (what && decimal !== own)
    return { reading: { type: 'text' }, note: `does not fit --decimal ${decimal}, and is sent as it is written.` }

  const isRewritten = marks.includes('comma') || numbers.decorated > 0 || (numbers.doubtful > 0 && mark === 'comma')
  if (!isRewritten) return { reading }
  const how = marks.length + numbers.doubtful > 0 && mark ? ` with a decimal ${mark}` : ''
  return { reading, note: `is read as numbers${how}, and sent in plain digits.` }
}

/** Snowflake would read `1.500` as one and a half, even among values such as `<0,05` that it cannot read. */
export function noteOnUnreadNumbers({ numbers, type, isChosen }: Column, shown: DecimalMark[]): string | undefined {
  if (isChosen || type === 'number' || numbers.doubtfulLine === null || theOnly(shown) === 'point') return undefined
  return `is mostly no numbers, but has one that could be read in two ways, as on line ${numbers.doubtfulLine}. ${UNREAD}`
}
