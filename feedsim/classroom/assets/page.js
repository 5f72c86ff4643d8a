// The live page's script, in four parts: display, history, connection and controls.

// DISPLAY. The server's state is written into the page, always as text and never as markup.
const one = (selector, within = document) => within.querySelector(selector)
const all = (selector) => [...document.querySelectorAll(selector)]
const phone = matchMedia("(max-width: 62rem)")
const sliders = all(".slider")
const levers = all(".lever")

let state = {}
let plots = []
let dragged = null // The slider that the user is moving, which the server must not move back.

function write(element, text) {
  if (element && element.textContent !== (text ?? "")) element.textContent = text ?? ""
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

function setStatus(text, tone = "") {
  write(one("#status"), text)
  one("#status").className = tone
}

// Scroll to an element on a phone, where the page is longer than the screen.
function bringIntoView(selector) {
  if (phone.matches) one(selector)?.scrollIntoView({block: "nearest"})
}

function show() {
  write(one("#clock"), state.clock)
  for (const button of all("#play, #step, #rescue, .lever")) button.ariaDisabled = state.finished
  document.body.classList.toggle("truth", state.truth)
  document.body.dataset.view = state.view ?? "items"
  for (const button of all(".views button")) button.ariaPressed = button.dataset.view === state.view
  write(one("#sample"), state.sample)
  showCards()
  showDescription()
  showWatched()
  if (state.view === "loop") showLoop(state.loop)
  if (state.view === "estimates") showEstimates(state.estimates)
  levers.forEach((lever, index) => {
    const {record, rate, latest, best} = state.levers[index]
    write(one(".record", lever), record)
    write(one(".rate", lever), rate)
    lever.classList.toggle("latest", latest)
    lever.classList.toggle("best", best)
  })
}

function showControls() {
  one("#truth").checked = state.truth
  if (one("#totals")) one("#totals").selectedIndex = Number(state.totals)
  if (document.activeElement !== one("#seed")) one("#seed").value = state.seed
  sliders.forEach((slider, index) => {
    const {value, absent} = state.sliders[index]
    write(one(".absent", slider), absent && `${absent} is not on the page yet`)
    if (slider === dragged) return
    const input = one("input", slider)
    input[input.type === "checkbox" ? "checked" : "value"] = value
    showValue(slider, value)
  })
}

function showValue(slider, value) {
  write(one("output", slider), value.toLocaleString("en", {maximumSignificantDigits: 7}))
}

function showDescription() {
  write(one("#description"), state.descriptions?.[one("#policy").selectedIndex])
}

// Cards are reused, so that a focused button stays focused while the days pass.
function showCards() {
  const cards = one("#cards")
  while (cards.children.length > state.cards.length) cards.lastElementChild.remove()
  state.cards.forEach(({name, policy, won, note, colour, numbers, caption}, index) => {
    const card = cards.children[index] ?? cards.appendChild(one("#card").content.firstElementChild.cloneNode(true))
    card.style.setProperty("--colour", colour)
    card.style.setProperty("--numbers", Math.max(numbers.length, 3))
    card.style.setProperty("--letters", name.length)
    card.classList.toggle("winner", Boolean(won))
    write(one(".watch", card), name)
    one(".watch", card).title = `${name}. ${state.descriptions[policy] ?? ""}`
    one(".watch", card).ariaPressed = index === state.watched
    write(one(".note", card), note)
    write(one(".caption", card), caption)
    one(".close", card).ariaLabel = `Close ${name}`
    const rows = numbers.map(([label, value]) => make("div", {}, make("dt", {}, label), make("dd", {}, value)))
    one("dl", card).replaceChildren(...rows)
  })
}

// Name the watched world. On a phone, also narrow the lower charts to its column.
function showWatched() {
  if (!state.cards) return
  const {name, colour} = state.cards[state.watched]
  one(".lower").style.setProperty("--colour", colour)
  write(one("#watched"), `${name}. Tap a card for another.`)
  const [start, end] = phone.matches ? [state.watched, state.watched + 1] : [0, state.cards.length]
  for (const plot of plots.filter(({name}) => !name.startsWith("curves"))) {
    plot.x_range.setv({start, end}, {sync: false})
  }
}

function showLoop({nodes, heading}) {
  write(one("#loop .heading"), heading)
  all(".node").forEach((node, index) => {
    const {tone, ...texts} = nodes[index]
    node.dataset.tone = node.nextElementSibling.dataset.tone = tone
    node.style.setProperty("--letters", texts.gap.length)
    for (const [part, text] of Object.entries(texts)) write(one(`.${part}`, node), text)
  })
}

function showEstimates({heading, line, targets}) {
  write(one("#estimates .heading"), heading)
  const bar = ({label, text, note, length}) => [
    make("span", {}, label),
    make("i", {style: `--length: ${length}; --log-ctr: ${line}`}, note),
    make("b", {}, text),
  ]
  const target = ({name, bars}) => make("section", {}, make("h3", {}, name), ...bars.flatMap(bar))
  one("#estimates .targets").replaceChildren(...targets.map(target))
}

// Scale the charts' labels and borders to the page's text, since CSS does not reach a canvas.
function scaleCharts() {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize)
  const cramped = one("figure").offsetWidth < 14 * rem
  for (const plot of plots) {
    if (plot.name.startsWith("curves")) plot.below[0].ticker.setv({desired_num_ticks: cramped ? 2 : 4}, {sync: false})
    plot.setv({min_border_left: Math.round(3.25 * rem), min_border_right: Math.round(rem)}, {sync: false})
    for (const axis of [...plot.left, ...plot.below]) {
      axis.setv({major_label_text_font_size: `${Math.round(0.875 * rem)}px`}, {sync: false})
    }
  }
  showWatched()
}
addEventListener("resize", scaleCharts)

// HISTORY. The lesson is kept in the URL. Each change is a history entry, so Back undoes it.
const REWRITE_MS = 400 // Browsers refuse more than about three rewrites of the URL a second.

let address = null // The address of the lesson on the screen.
let unwritten = false // Whether the URL lags behind `address`.
let rewriteTimer = null
let lastChange = null
let clocks = [] // The clock's text in each of this page's history entries, by depth.

const depth = () => history.state?.depth ?? 0
const redoCount = () => Math.max(clocks.length - 1 - depth(), 0)
// A browser drops its oldest entries, so depth alone does not show that one is left.
const canUndo = () => depth() > 0 && history.length - redoCount() > 1
const url = () => `${document.body.dataset.query}#${address}`

// Undo also leads back to the scenario from which this one was picked.
if (!history.state && document.referrer.startsWith(`${location.origin}/`)) history.replaceState({depth: 1}, "")

// Record an answer's address: in a new history entry if it can be undone, or else in this one.
function recordAddress(answer, command, throttled) {
  // One slider's moves in a row are undone together.
  const change = `${command.action} ${command.index}`
  const changed = answer.address !== address
  if (changed && answer.undoable && !(command.action === "slide" && change === lastChange)) {
    unwritten = true
    rewriteUrl()
    address = answer.address
    history.pushState({depth: depth() + 1}, "", url())
    clocks = clocks.slice(0, depth())
  }
  if (changed) lastChange = change
  address = answer.address
  unwritten = location.hash !== `#${address}`
  if (throttled) rewriteTimer ??= setTimeout(rewriteUrl, REWRITE_MS)
  else rewriteUrl()
  clocks[depth()] = state.clock
}

function rewriteUrl() {
  if (unwritten && address !== null) history.replaceState(history.state, "", url())
  cancelRewrite()
}
addEventListener("beforeunload", rewriteUrl)

function cancelRewrite() {
  clearTimeout(rewriteTimer)
  rewriteTimer = null
  unwritten = false
}

function showHistory() {
  one("#undo").ariaDisabled = !canUndo()
  one("#redo").hidden = !redoCount()
  write(one("#redo"), `Redo: ${clocks[depth() + 1]?.split(" of")[0].toLowerCase() ?? "the change"}`)
}

// CONNECTION. Commands go to the server one at a time. While the page plays, it keeps the clock.
const SLOW_ANSWER_MS = 700

let channel = null
let pending = null // The command that awaits its answer.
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
  if (action === "slide" && waiting?.action === action && waiting.index === details.index) queue.pop()
  queue.push({action, ...details})
  sendNext()
}

// Send the next command in the queue, or ask a busy server to go on working.
function sendNext() {
  if (!channel || pending) return
  // Undo waits its turn, so that it undoes what was asked before it.
  while (queue[0]?.action === "undo") {
    queue.shift()
    rewriteUrl()
    if (canUndo()) return leave(() => history.back())
  }
  pending = queue.shift() ?? (state.busy ? {action: "work"} : null)
  document.body.dataset.busy = pending !== null
  if (!pending) return
  slowTimer = setTimeout(() => setStatus("Working…"), SLOW_ANSWER_MS)
  channel.command = JSON.stringify({serial: ++serial, ...pending})
}

// Mark the page as busy, and navigate away from this history entry.
function leave(go) {
  document.body.dataset.busy = true
  go()
}

function receive() {
  const answer = JSON.parse(channel.state)
  const command = pending
  clearTimeout(slowTimer)
  pending = null
  error = answer.error ?? error
  const stepped = ["step", "work"].includes(command.action)
  if (answer.error || answer.finished || (stepped && answer.awaits_rescue)) play(false)
  if (stepped && answer.awaits_rescue && !state.awaits_rescue) bringIntoView(".policies")
  if (answer.file) save(answer.file)
  state = {...state, ...answer}
  if (state.cards) show()
  if (state.cards && !queue.length) showControls() // Queued commands are newer than this answer.
  showStatus()
  // After Back, the URL is newer than this answer. A refused link stays in it, to be corrected.
  const overtaken = queue.some(({action}) => action === "open")
  const refused = error && ["open", "work"].includes(command.action)
  if (answer.address && !overtaken && !refused) recordAddress(answer, command, playing)
  if (refused) address = answer.address
  showHistory()
  sendNext()
}

function showStatus() {
  if (error) setStatus(error, "error")
  else setStatus(state.prompt, state.awaits_rescue || state.over ? "call" : "")
}

function openAddress() {
  cancelRewrite()
  play(false)
  lastChange = null
  queue = queue.filter(({action}) => action === "undo")
  queue.unshift({action: "open", address: location.hash.slice(1, 40_001)})
  error = ""
  sendNext()
}
addEventListener("popstate", openAddress)
// A page that Back takes out of the browser's cache has lost its connection.
addEventListener("pageshow", ({persisted}) => persisted && location.reload())

function save(text) {
  const href = URL.createObjectURL(new Blob([text], {type: "application/toml"}))
  make("a", {href, download: document.body.dataset.file}).click()
}

function play(shouldPlay) {
  playing = shouldPlay
  cancelAnimationFrame(nextFrame)
  if (playing) nextFrame = requestAnimationFrame(frame)
  else rewriteUrl()
  write(one("#play"), playing ? "Pause" : "Play")
}

const pullCount = () => (one("#times") ? {times: Number(one("#times").value)} : {})

// A frame comes only after the last one was painted, so play never outruns the screen.
function frame(now) {
  if (channel && !pending && now - lastStep >= 1000 / one("#speed").value) {
    lastStep = now
    send("step", pullCount())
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
  setStatus("The connection has closed. While feedsim serve runs, Reload brings the lesson back.", "error")
}

// CONTROLS. Each control and key sends its command.
function pauseAndSend(action, details) {
  play(false)
  send(action, details)
}

const selectedPolicy = () => ({index: one("#policy").selectedIndex})
const clicks = {
  "#play": () => play(!playing && (!state.finished || pending !== null)),
  "#step": () => pauseAndSend("step", pullCount()),
  "#reset": () => pauseAndSend("reset"),
  "#undo": () => pauseAndSend("undo"),
  "#restore": () => pauseAndSend("restore"),
  "#redo": () => leave(() => history.forward()),
  "#rescue": () => {
    send("rescue", selectedPolicy())
    bringIntoView("#loop")
  },
  "#add": () => send("add", selectedPolicy()),
  "#download": () => send("download"),
  "#reload": () => location.reload(),
}
for (const [selector, handler] of Object.entries(clicks)) one(selector)?.addEventListener("click", handler)
one("#policy").onchange = showDescription
one("#truth").onchange = ({target}) => send("truth", {checked: target.checked})
one("#totals")?.addEventListener("change", ({target}) => send("totals", {checked: target.selectedIndex > 0}))
one("#variant")?.addEventListener("change", ({target}) => {
  leave(() => location.assign(`${target.value}#seed=${state.seed}`))
})
all(".views button").forEach((button, index) => (button.onclick = () => send("view", {index})))
levers.forEach((lever, index) => (lever.onclick = () => send("pull", {index, ...pullCount()})))

one("#cards").onclick = ({target, detail: clickCount}) => {
  const index = all(".card").indexOf(target.closest(".card"))
  // A double click's second half would close the card that slid under it.
  if (index < 0 || clickCount > 1) return
  const closes = target.matches(".close")
  send(closes ? "close" : "watch", {index})
  if (closes) one(".watch").focus({preventScroll: true})
}

sliders.forEach((slider, index) => {
  const input = one("input", slider)
  const value = () => Number(input.type === "checkbox" ? input.checked : input.value)
  input.oninput = () => showValue((dragged = slider), value())
  // A finger that scrolls the page from a slider's track moves the slider too.
  let scrolled = false
  for (const type of ["pointerdown", "keydown", "pointercancel"]) {
    input.addEventListener(type, () => (scrolled = type === "pointercancel"))
  }
  input.onchange = () => {
    dragged = null
    if (scrolled) showControls()
    else send("slide", {index, value: value()})
    scrolled = false
  }
  input.onblur = () => (dragged = null)
})

// The seed box gives up the focus once a seed is entered, so that digits pull levers again.
const seedBox = one("#seed")
seedBox.onfocus = () => seedBox.select()
seedBox.onkeydown = ({key}) => {
  if (key === "Escape") seedBox.value = state.seed
  if (key === "Enter" || key === "Escape") seedBox.blur()
}
seedBox.onchange = () => {
  const text = seedBox.value.trim()
  const most = Number(seedBox.dataset.most)
  if (text === state.seed && !pending) return
  if (/^\d+$/.test(text) && Number(text) <= most) return pauseAndSend("seed", {seed: Number(text)})
  seedBox.value = state.seed
  play(false)
  error = `A seed is a whole number from 0 to ${most.toLocaleString("en")}. This is still seed ${state.seed}.`
  showStatus()
}

// Space toggles Play, unless the user reached a switch or a list with the Tab key.
let tabbed = false
document.addEventListener("pointerdown", () => (tabbed = false))
const spacePlays = ({key, target}) => key === " " && !(tabbed && target.matches("[type=checkbox], select, summary"))
const keys = {p: "#play", s: "#step", r: "#rescue", t: "#truth", u: "#undo"}

document.addEventListener("keydown", (event) => {
  if (event.key === "Tab") tabbed = true
  if (event.ctrlKey || event.metaKey || event.altKey) return
  const key = spacePlays(event) ? "p" : event.key.toLowerCase()
  const lever = event.target !== seedBox && levers[Number(key) - 1]
  const control = Object.hasOwn(keys, key) ? one(keys[key]) : lever
  if (!control) return
  event.preventDefault()
  if (event.repeat && key !== "s" && !lever) return
  seedBox.blur()
  control.click()
})
// Some browsers click the focused button on Space's keyup, even if its keydown was prevented.
document.addEventListener("keyup", (event) => spacePlays(event) && event.preventDefault())
