import { totalmem } from 'node:os'
import { resourceLimits } from 'node:worker_threads'

const MIB = 2 ** 20
/** A pending promise, with the code that awaits it, takes up to three times its charge in the heap. */
const SHARE_OF_HEAP = 1 / 4
/** Node takes about this much before any row, with the 32 MB that snowfeed may use beyond its budget. */
const BASE_BYTES = 96 * MIB
/** Rows take up to 1.5 times the budget, and the program needs room too. */
const SHARE_OF_THE_REST = 1 / 2.5
/** The largest row still fits. */
const LEAST_IN_A_CONTAINER = 16 * MIB
const HEAP_FLAG = /--max[-_](?:old[-_]space|heap)[-_]size([-_]percentage)?[= ]([\d.]+)/g

/** The most that a default budget may be, for a full buffer to fit both the JavaScript heap and the container. */
export function affordableBufferBytes(): number {
  const lambdaBytes = Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE) * MIB
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity, lambdaBytes || Infinity)
  const inContainer = Math.max((memoryBytes - BASE_BYTES) * SHARE_OF_THE_REST, LEAST_IN_A_CONTAINER)
  return Math.ceil(Math.min(inContainer, heapBytes(memoryBytes) * SHARE_OF_HEAP))
}

/**
 * `node:v8` takes milliseconds to load, and its limit includes a young generation of unknown size. Where nobody has set
 * a limit, V8 derives one from the memory, which is then the tighter bound.
 */
function heapBytes(memoryBytes: number): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ')
  const [, isPercentage, size] = [...flags.matchAll(HEAP_FLAG)].at(-1) ?? []
  const byFlag = Number(size) * (isPercentage ? memoryBytes / 100 : MIB)
  return byFlag || (resourceLimits.maxOldGenerationSizeMb ?? Infinity) * MIB
}
