// Sends commands to the server, one at a time, and keeps the clock while the page plays.
const SLOW_ANSWER_MS = 700

let channel = null
let sent = null // The command that awaits its answer.
let queue = []
let serial = 0
let playing = false
let lastStep = 0
let nextFrame = 0
let error = ""
let slowTimer = null

function send(action, details = {}) {
  error = ""
  // Of a slider's moves that are still waiting, only the last matters.
  const waiting = queue.at(-1)
  if (action === "slide" && waiting?.action === action && waiting.place === details.place) queue.pop()
  queue.push({action, ...details})
  pump()
}

function pump() {
  if (!channel || sent) return
  // Undo waits its turn, so that it undoes what was asked before it.
  while (queue[0]?.action === "undo") {
    queue.shift()
    rewrite()
    if (canUndo()) return leave(() => history.back())
  }
  sent = queue.shift() ?? (state.busy ? {action: "work"} : null)
  document.body.dataset.busy = sent !== null
  if (!sent) return
  slowTimer = setTimeout(() => tell("Working…"), SLOW_ANSWER_MS)
  channel.command = JSON.stringify({serial: ++serial, ...sent})
}

function leave(go) {
  document.body.dataset.busy = true
  go()
}

function receive() {
  const answer = JSON.parse(channel.state)
  const command = sent
  clearTimeout(slowTimer)
  sent = null
  error = answer.error ?? error
  const stepped = ["step", "work"].includes(command.action)
  if (answer.error || answer.finished || (stepped && answer.awaits_rescue)) play(false)
  if (stepped && answer.awaits_rescue && !state.awaits_rescue) bringIntoView(".policies")
  if (answer.file) save(answer.file)
  state = {...state, ...answer}
  if (state.cards) show()
  if (state.cards && !queue.length) showControls() // Otherwise the user is ahead of this answer.
  showStatus()
  // After Back the address is ahead of this answer. A refused link stays there, to be mended.
  const overtaken = queue.some(({action}) => action === "open")
  const refused = error && ["open", "work"].includes(command.action)
  if (answer.address && !overtaken && !refused) remember(answer, command, playing)
  if (refused) address = answer.address
  showHistory()
  pump()
}

function showStatus() {
  if (error) tell(error, "error")
  else tell(state.prompt, state.awaits_rescue || state.over ? "call" : "")
}

function openAddress() {
  forgetUnwritten()
  play(false)
  lastAct = null
  queue = queue.filter(({action}) => action === "undo")
  queue.unshift({action: "open", address: location.hash.slice(1, 40_001)})
  error = ""
  pump()
}
addEventListener("popstate", openAddress)
// A page that Back takes out of the browser's cache has lost its connection.
addEventListener("pageshow", ({persisted}) => persisted && location.reload())

function save(text) {
  const href = URL.createObjectURL(new Blob([text], {type: "application/toml"}))
  make("a", {href, download: document.body.dataset.file}).click()
}

function play(on) {
  playing = on
  cancelAnimationFrame(nextFrame)
  if (on) nextFrame = requestAnimationFrame(frame)
  else rewrite()
  write(one("#play"), on ? "Pause" : "Play")
}

const pulls = () => (one("#times") ? {times: Number(one("#times").value)} : {})

// A frame comes only after the last one was painted, so play never outruns the screen.
function frame(now) {
  if (channel && !sent && now - lastStep >= 1000 / one("#speed").value) {
    lastStep = now
    send("step", pulls())
  }
  nextFrame = requestAnimationFrame(frame)
}

function connect(model) {
  channel = model
  channel.properties.state.change.connect(receive)
  plots = channel.document.roots().filter((root) => root !== channel)
  scaleCharts()
  openAddress()
}

function disconnect() {
  channel = null
  clearTimeout(slowTimer)
  play(false)
  for (const control of all("button:not(#pick, #reload), input, select")) control.disabled = true
  one("#reload").hidden = false
  tell("The connection has closed. While feedsim serve runs, Reload brings the lesson back.", "error")
}
