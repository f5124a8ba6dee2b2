/** A longer name is a typo of nothing, and would take long to compare. */
const COMPARED_LENGTH = 64

/** The choice that the fewest edits turn `name` into, whatever the case. There must be one. */
export function nearest(name: string, choices: readonly string[]): string {
  const folded = (text: string) => text.slice(0, COMPARED_LENGTH).toUpperCase()
  const distances = choices.map((choice) => editDistance(folded(name), folded(choice)))
  return choices[distances.indexOf(Math.min(...distances))] as string
}

function editDistance(from: string, to: string): number {
  const costs = Array.from({ length: to.length + 1 }, (_, index) => index)
  for (let row = 1; row <= from.length; row++) {
    let diagonal = row - 1
    costs[0] = row
    for (let column = 1; column <= to.length; column++) {
      const above = costs[column] as number
      const replacement = diagonal + Number(from[row - 1] !== to[column - 1])
      costs[column] = Math.min(replacement, above + 1, (costs[column - 1] as number) + 1)
      diagonal = above
    }
  }
  return costs[to.length] as number
}
