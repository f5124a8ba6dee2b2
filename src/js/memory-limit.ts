import { totalmem } from 'node:os'
import { resourceLimits } from 'node:worker_threads'
import type { MemoryLimits } from './native/messages'

const MIB = 2 ** 20
/** A pending promise, with the code that awaits it, takes up to three times its charge in the heap. */
const SHARE_OF_HEAP = 1 / 4
/** Node takes about this much before any row, with the 32 MB that snowfeed may use beyond its budget. */
const BASE_BYTES = 96 * MIB
/** Rows take up to 1.5 times the budget, and the program needs room too. */
const SHARE_OF_THE_REST = 1 / 2.5
/** The largest row still fits. */
const LEAST_IN_A_CONTAINER = 16 * MIB
/** Where nobody has set a limit, V8 allows at least half of the memory, within these bounds. */
const [LEAST_DEFAULT_HEAP, MOST_DEFAULT_HEAP] = [256 * MIB, 2048 * MIB]
const HEAP_FLAG = /--max[-_](?:old[-_]space|heap)[-_]size([-_]percentage)?[= ]([\d.]+)/g

/** What full buffers may hold, to fit the JavaScript heap and to fit the container. */
export function memoryLimits(): MemoryLimits {
  const lambdaBytes = Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE) * MIB
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity, lambdaBytes || Infinity)
  return {
    heapBytes: Math.ceil(heapLimit(memoryBytes) * SHARE_OF_HEAP),
    containerBytes: Math.ceil(Math.max((memoryBytes - BASE_BYTES) * SHARE_OF_THE_REST, LEAST_IN_A_CONTAINER)),
  }
}

/** `node:v8` takes milliseconds to load, and its limit includes a young generation of unknown size. */
function heapLimit(memoryBytes: number): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ')
  const [, isPercentage, size] = [...flags.matchAll(HEAP_FLAG)].at(-1) ?? []
  const byFlag = Number(size) * (isPercentage ? memoryBytes / 100 : MIB)
  const byWorker = (resourceLimits.maxOldGenerationSizeMb ?? 0) * MIB
  return byFlag || byWorker || Math.min(Math.max(memoryBytes / 2, LEAST_DEFAULT_HEAP), MOST_DEFAULT_HEAP)
}
