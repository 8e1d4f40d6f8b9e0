// A member of a group in kafkajs. harness/programs.py describes its argument and its output.
const { once } = require('node:events')
const { Kafka, logLevel } = require('kafkajs')

const options = JSON.parse(process.argv[2])
const released = once(process.stdin, 'data')
const consumer = new Kafka({
  clientId: options.name,
  brokers: options.bootstrap.split(','),
  logLevel: logLevel.WARN,
  logCreator: () => ({ log }) => console.error(log.message, log.error ?? ''),
}).consumer({
  groupId: options.group,
  heartbeatInterval: options.heartbeatMs,
  sessionTimeout: options.sessionMs,
  rebalanceTimeout: options.rebalanceMs,
  maxWaitTimeInMs: 100,
})

let owned = []

function revoke() {
  console.log('revoked', ...owned)
  owned = []
}

async function handle({ partition, message }) {
  console.log('record', partition, message.offset, String(message.value))
  const bad = options.trouble
  if (bad?.partition !== partition || bad.offset !== Number(message.offset)) return
  if (bad.kind === 'crash') process.exit(3)
  if (bad.kind === 'retry') throw new Error('a bad record')
  await released
}

consumer.on(consumer.events.REBALANCING, revoke)
consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
  revoke()
  owned = payload.memberAssignment[options.topic] ?? []
  console.log('assigned', ...owned)
})
consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || console.log('failed', payload.error.message))
process.on('SIGTERM', () => consumer.disconnect().then(() => process.exit(0)))

consumer
  .subscribe({ topic: options.topic, fromBeginning: true })
  .then(() => consumer.run({ eachMessage: handle }))
