/** Names that are alike for this long are near enough, and a longer one would take long to compare. */
const COMPARED_LENGTH = 40

const folded = (text: string) => text.slice(0, COMPARED_LENGTH).toUpperCase().slice(0, COMPARED_LENGTH)

/** The choice that the fewest edits turn `name` into, whatever the case. There must be one. */
export function nearest(name: string, choices: readonly string[]): string {
  const [wanted, costs] = [folded(name), new Uint8Array(COMPARED_LENGTH + 1)]
  let best = { choice: '', distance: Infinity }
  for (const choice of choices) {
    const distance = editDistance(wanted, folded(choice), costs)
    if (distance < best.distance) best = { choice, distance }
  }
  return best.choice
}

/** `costs` is room for one row of the usual table. */
function editDistance(from: string, to: string, costs: Uint8Array): number {
  for (let column = 0; column <= to.length; column++) costs[column] = column
  for (let row = 1; row <= from.length; row++) {
    let diagonal = row - 1
    costs[0] = row
    for (let column = 1; column <= to.length; column++) {
      const above = costs[column] as number
      const replacement = diagonal + (from.charCodeAt(row - 1) === to.charCodeAt(column - 1) ? 0 : 1)
      costs[column] = Math.min(replacement, above + 1, (costs[column - 1] as number) + 1)
      diagonal = above
    }
  }
  return costs[to.length] as number
}
