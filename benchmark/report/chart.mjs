import { times } from './format.mjs'

export const PANELS = {
  cpu: 'CPU with one row per turn, over plain Node. Shorter is better.',
  rate: 'Rows a second with a promise each, over plain Node. Longer is better.',
}
const COLOURS = ['#1f8fe0', '#2ba58a', '#a07be0', '#d9822b']
// A page's theme need not be the system's, so one grey serves on both white and black.
const TEXT_COLOUR = '#76808b'
const [WIDTH, LEFT, LONGEST_BAR, BAR_PITCH, GROUP_GAP, HEADING] = [800, 210, 520, 15, 11, 56]
const [LEGEND_HEIGHT, LEGEND_PITCH] = [26, 140]

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}"${attributes}>${content}</text>`
const bar = (x, y, width, colour) => `<rect x="${x}" y="${y}" width="${width}" height="12" rx="2" fill="${colour}"/>`

function legend(columns) {
  return columns.flatMap(({ title }, index) => {
    const x = LEFT + index * LEGEND_PITCH
    return [bar(x, 9, 12, COLOURS[index % COLOURS.length]), text(x + 18, 20, title)]
  })
}

/** A group for each measure, with a bar for each Node. The scale starts at zero, and a line marks plain Node. */
function panel(heading, columns, top) {
  const barsOf = ({ results }) => results.flatMap((result) => (result.bar?.panel === heading ? result.bar : []))
  const series = columns.map(barsOf)
  const scale = LONGEST_BAR / Math.max(1, ...series.flat().map(({ ratio }) => ratio))
  const groupPitch = series.length * BAR_PITCH + GROUP_GAP
  const [plainX, bottom] = [LEFT + Math.round(scale), top + HEADING + series[0].length * groupPitch]
  const groups = series[0].flatMap(({ title }, row) => {
    const groupTop = top + HEADING + row * groupPitch
    const bars = series.flatMap((ofNode, index) => {
      const [y, width] = [groupTop + index * BAR_PITCH, Math.round(ofNode[row].ratio * scale)]
      const figure = text(LEFT + width + 6, y + 11, times(ofNode[row].ratio), ' font-size="12"')
      return [bar(LEFT, y, width, COLOURS[index % COLOURS.length]), figure]
    })
    return [text(LEFT - 10, groupTop + (series.length * BAR_PITCH) / 2 + 3, title, ' text-anchor="end"'), ...bars]
  })
  const plain = [
    `<path d="M${plainX} ${top + HEADING - 6}V${bottom - 6}" stroke="${TEXT_COLOUR}" stroke-dasharray="3 3"/>`,
    text(plainX, top + HEADING - 11, 'plain Node', ' text-anchor="middle" font-size="12"'),
  ]
  return { elements: [text(LEFT, top + 24, heading, ' font-size="14" font-weight="600"'), ...groups, ...plain], bottom }
}

/** Draws `[{ title, results }]`, which has an entry for each Node. */
export function drawChart(columns) {
  const elements = legend(columns)
  let top = LEGEND_HEIGHT
  for (const heading of Object.values(PANELS)) {
    const drawn = panel(heading, columns, top)
    elements.push(...drawn.elements)
    top = drawn.bottom
  }
  const size = `width="${WIDTH}" height="${top}" viewBox="0 0 ${WIDTH} ${top}"`
  const style = `font-family="system-ui, sans-serif" font-size="13" fill="${TEXT_COLOUR}"`
  const title = "<title>snowfeed's CPU and rows a second, over those of a plain Node producer</title>"
  return [`<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size} ${style}>`, title, ...elements, '</svg>\n'].join(
    '\n',
  )
}
