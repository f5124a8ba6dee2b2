import { rate } from './format.mjs'

const SERIES = [
  { key: 'snowfeed', name: 'snowfeed, acknowledged', colour: '#1f8fe0' },
  { key: 'loop', name: 'JSON.stringify alone', colour: '#8b949e' },
  { key: 'plain', name: 'plain Node, acknowledged', colour: '#d9822b' },
]
// A page's theme need not be the system's, so one grey serves on both white and black.
const TEXT_COLOUR = '#76808b'
const [WIDTH, LEFT, LONGEST_BAR, BAR_PITCH, GROUP_PITCH, HEADING] = [760, 110, 570, 17, 66, 34]
const [LEGEND_HEIGHT, LEGEND_PITCH] = [30, 210]

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}"${attributes}>${content}</text>`
const bar = (x, y, width, colour) => `<rect x="${x}" y="${y}" width="${width}" height="14" rx="2" fill="${colour}"/>`

function legend() {
  return SERIES.flatMap(({ name, colour }, index) => {
    const x = LEFT + index * LEGEND_PITCH
    return [bar(x, 8, 14, colour), text(x + 20, 20, name)]
  })
}

function group(bars, top, highestRate) {
  const series = SERIES.flatMap(({ key, colour }, index) => {
    const [y, width] = [top + index * BAR_PITCH, Math.round((bars[key] / highestRate) * LONGEST_BAR)]
    return [bar(LEFT, y, width, colour), text(LEFT + width + 6, y + 12, rate(bars[key]))]
  })
  return [text(LEFT - 10, top + BAR_PITCH + 12, bars.title, ' text-anchor="end"'), ...series]
}

/** Draws `[{ title, groups }]`, a panel for each Node, all to one scale that starts at zero. */
export function drawChart(panels) {
  const rates = panels.flatMap(({ groups }) => groups.flatMap((bars) => SERIES.map(({ key }) => bars[key])))
  const elements = legend()
  let top = LEGEND_HEIGHT
  for (const { title, groups } of panels) {
    elements.push(text(LEFT, top + 22, `Rows a second, ${title}`, ' font-size="15" font-weight="600"'))
    top += HEADING
    for (const bars of groups) {
      elements.push(...group(bars, top, Math.max(...rates)))
      top += GROUP_PITCH
    }
  }
  const size = `width="${WIDTH}" height="${top}" viewBox="0 0 ${WIDTH} ${top}"`
  const style = `font-family="system-ui, sans-serif" font-size="13" fill="${TEXT_COLOUR}"`
  const title = '<title>Rows a second, by contestant and shape of row</title>'
  return [`<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size} ${style}>`, title, ...elements, '</svg>\n'].join(
    '\n',
  )
}
