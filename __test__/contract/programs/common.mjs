// What the contract's child processes share.
import { rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setLogger } from 'snowfeed'
import { open } from '../support/open.mjs'

setLogger(() => {})

const plan = JSON.parse(process.env.PLAN)
export const tuning = JSON.parse(process.env.TUNING)
export const openChannel = () => open(plan, tuning)

/** An error as data that can go to the parent. */
export const describeError = ({ errorCode, outcome, message }) => ({ errorCode, outcome, message })

function diskOf({ legs, options }) {
  return legs ? diskOf(Object.values(legs)[0]) : dirname(options.dir ?? options.spool.dir)
}

/** Takes the last bytes of the small disk, as another program might. It gives the function that frees them. */
export function takeRestOfDisk() {
  const path = join(diskOf(plan), 'ballast')
  try {
    writeFileSync(path, Buffer.alloc(5 * 2 ** 20))
  } catch (error) {
    if (error.code === 'ENOSPC') return () => rmSync(path)
    throw error
  }
  throw new Error('The disk is not a small one')
}
