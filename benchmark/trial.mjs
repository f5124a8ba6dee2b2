// Runs one file of trials/ in this process and prints its figures as JSON. This is the process to profile:
//   node --cpu-prof benchmark/trial.mjs throughput shape=logs contestant=snowfeed seconds=5
const [name, ...settings] = process.argv.slice(2)

function parseSetting(setting) {
  const [key, value] = setting.split('=')
  return [key, /^(true|false|[\d.e]+)$/.test(value) ? JSON.parse(value) : value]
}

const { default: trial } = await import(`./trials/${name}.mjs`)
console.log(JSON.stringify(await trial(Object.fromEntries(settings.map(parseSetting)))))
process.exit()
