const land = require('./land.cjs')

test.each(['first', 'second'])('rows land on the %s load of the modules', async () => {
  jest.resetModules()
  expect(await land(require('snowfeed'), require('snowfeed/emulator'))).toBe(process.env.LANDED)
})
