// What a program can do with a file channel. The first argument picks one, and the second is the stage's directory.
import { copyFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { createFileChannel } from 'snowfeed/files'

const [program, stageDir] = process.argv.slice(2)
const reach = (step) => program === step && process.kill(process.pid, 'SIGKILL')

const upload = {
  async put(path) {
    reach('written')
    copyFileSync(path, join(stageDir, basename(path)))
    reach('staged')
    return basename(path)
  },
  remove: async () => void reach('removing'),
}
const channel = await createFileChannel({ ...JSON.parse(process.env.CLIENT_OPTIONS), upload })
if (program !== 'idle') channel.appendRows([{ id: 0 }, { id: 1 }])
