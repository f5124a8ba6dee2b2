const TURNS_PER_CLOCK_READING = 100

/** Calls `action` once in each turn of the event loop, for `seconds` or `turns`, and gives the number of calls. */
export function oncePerTurn(action, { seconds = Infinity, turns = Infinity }) {
  const endMs = performance.now() + seconds * 1000
  let calls = 0
  return new Promise((resolve) => {
    function turn() {
      action()
      const isOver = ++calls === turns || (calls % TURNS_PER_CLOCK_READING === 0 && performance.now() >= endMs)
      if (isOver) resolve(calls)
      else setImmediate(turn)
    }
    turn()
  })
}
