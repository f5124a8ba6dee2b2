export const count = (value) => Math.round(value).toLocaleString('en')
export const rate = (value) => Number(value.toPrecision(3)).toLocaleString('en')
export const times = (ratio) => `${ratio.toFixed(2)}×`
export const percent = (fraction) => `${(fraction * 100).toFixed(1)}%`
export const ms = (value) => `${value.toFixed(1)} ms`
export const us = (value) => `${value.toFixed(2)} µs`
export const mib = (bytes) => `${count(bytes / 2 ** 20)} MiB`

/** A result's figures with its verdict. `met` is undefined where there is no target, or nothing to judge by. */
export const verdict = ({ value, met }) => (met === undefined ? value : `${met ? 'met' : 'not met'}: ${value}`)
