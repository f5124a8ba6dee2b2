export function median(values) {
  const sorted = [...values].sort((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

export const percentile = (values, rank) =>
  Float64Array.from(values).sort()[Math.ceil((values.length * rank) / 100) - 1]
