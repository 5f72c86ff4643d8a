// The live page's script, in four parts: display, history, connection and controls.

// DISPLAY. The server's state is written into the page, always as text and never as markup.
const one = (selector, within = document) => within.querySelector(selector)
const all = (selector) => [...document.querySelectorAll(selector)]
const phone = matchMedia("(max-width: 62rem)")
const sliders = all(".slider").sort((a, b) => a.dataset.index - b.dataset.index)
const levers = all(".lever")
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize)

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
  all("figcaption .remark").forEach((remark, index) => write(remark, state.remarks[index]))
  if (one("#more-seeds")) one("#more-seeds").hidden = !state.offers_seeds
  showCards()
  showDescription()
  showWatched()
  if (state.view === "loop") showLoop(state.loop)
  if (state.view === "cliff") showCliff(state.cliff)
  if (state.view === "audience") showAudience(state.audience)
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
    const {value, note} = state.sliders[index]
    write(one(".remark", slider), note)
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
    if (one(".watch", card).textContent !== name) {
      // If a name has to wrap, it does so after an underscore.
      one(".watch", card).replaceChildren(...name.split(/(?<=_)/).flatMap((part) => [part, make("wbr")]))
    }
    one(".watch", card).title = `${name}. ${state.descriptions[policy] ?? ""}`
    one(".watch", card).ariaPressed = index === state.watched
    write(one(".note", card), note)
    write(one(".caption", card), caption)
    one(".close", card).ariaLabel = `Close ${name}`
    const row = ([label, value, mark, title = ""]) =>
      make("div", {title}, make("dt", {}, label), make("dd", {}, value, ...(mark ? [make("i", {}, mark)] : [])))
    one("dl", card).replaceChildren(...numbers.map(row))
  })
  const names = state.cards.map(({name}) => name).join()
  if (cards.dataset.names !== names) fitNames()
  cards.dataset.names = names
}

// If one name is too long for its card, all get two lines, so that the rows of numbers stay level.
function fitNames() {
  const {classList} = one("#cards")
  classList.remove("two-lines")
  classList.toggle("two-lines", all(".watch").some((name) => name.scrollWidth > name.clientWidth))
}
addEventListener("resize", fitNames)

// Name the watched world, and line the lower charts up with the cards. A phone shows one column.
function showWatched() {
  if (!state.cards) return
  const {name, colour} = state.cards[state.watched]
  one(".lower").style.setProperty("--colour", colour)
  write(one("#watched"), `${name}. Tap a card for another.`)
  const [start, end] = phone.matches ? [state.watched, state.watched + 1] : [0, state.cards.length]
  const indent = parseFloat(getComputedStyle(one("#cards")).paddingLeft)
  for (const plot of plots.filter(({name}) => !name.startsWith("curves"))) {
    plot.x_range.setv({start, end}, {sync: false})
    plot.setv({min_border_left: Math.round(Math.max(indent, 3.25 * rem()))}, {sync: false})
  }
}

function showLoop({nodes, arrows, heading}) {
  write(one("#loop .heading"), heading)
  all(".node").forEach((node, index) => {
    const {tone, ...texts} = nodes[index]
    node.dataset.tone = tone
    for (const [part, text] of Object.entries(texts)) write(one(`.${part}`, node), text)
  })
  all(".arrow").forEach((arrow, index) => drawArrow(arrow, arrows[index]))
}

// Draw an arrow across the gap between its two nodes, wherever the layout has put them.
function drawArrow(arrow, {weight, cut, title}) {
  const {source, target} = arrow.dataset
  const frame = one("#loop svg").getBoundingClientRect()
  const [from, to] = [source, target].map((key) => one(`.node[data-key=${key}]`).getBoundingClientRect())
  // On each axis it runs from one node's edge to the other's, or along the middle if they line up.
  const ends = (low, high) => {
    if (from[high] <= to[low]) return [from[high], to[low]]
    if (to[high] <= from[low]) return [from[low], to[high]]
    return Array(2).fill((from[low] + from[high]) / 2)
  }
  const [[x0, x1], [y0, y1]] = [ends("left", "right"), ends("top", "bottom")]
  const length = Math.hypot(x1 - x0, y1 - y0) - 4
  const half = Math.max(0.55 * rem() * weight, 1)
  const [head, neck] = [half + 0.3 * rem(), length / 2 - Math.min(length / 2, 0.5 * rem() + half / 2)]
  const side = [[-length / 2, half], [neck, half], [neck, head]]
  const points = [...side, [length / 2, 0], ...side.map(([x, y]) => [x, -y]).reverse()]
  const aside = one(`.arrow[data-source=${target}][data-target=${source}]`) ? 1.3 * rem() : 0
  const angle = Math.atan2(y1 - y0, x1 - x0)
  const x = (x0 + x1) / 2 - frame.left - aside * Math.sin(angle)
  const y = (y0 + y1) / 2 - frame.top + aside * Math.cos(angle)
  arrow.setAttribute("transform", `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`)
  arrow.classList.toggle("is-cut", cut)
  one("polygon", arrow).setAttribute("points", points.join(" "))
  write(one("title", arrow), title)
}

function showCliff({heading, columns}) {
  write(one("#cliff .heading"), heading)
  const top = Math.max(1, ...columns.flatMap(({height, dots}) => [height, ...dots]))
  one("#cliff").style.setProperty("--top", top)
  const column = ({day, current, tone, verdict, height, dots, kept, reasons}) => {
    const seeds = dots.map((dot, index) => make("u", {style: `--height: ${dot}; --along: ${(index + 1) / (dots.length + 1)}`}))
    const bar = make("div", {className: "plot"}, make("i", {style: `--height: ${height}`}), ...seeds)
    const outcome = make("div", {className: "outcome"}, make("strong", {}, verdict), make("span", {}, kept), bar)
    const cells = [outcome, make("b", {}, day), ...reasons.map((reason) => make("span", {}, reason))]
    const element = make("div", {className: current ? "column current" : "column"}, ...cells)
    element.dataset.tone = tone
    return element
  }
  one("#cliff .table").replaceChildren(one("#cliff .labels"), ...columns.map(column))
}

function showAudience({rates, source, rows}) {
  write(one("#audience .source"), source)
  all("#audience .everyone i b").forEach((rate, index) => write(rate, rates[index]))
  const group = (share) => make("i", {style: `--share: ${share}`}, share < 0.12 ? "" : `${Math.round(100 * share)}%`)
  const row = ({shares, slots, ctr}, index) => {
    const {name, colour} = state.cards[index]
    const label = make("p", {}, make("b", {}, name), make("small", {}, slots))
    const groups = make("div", {className: "groups"}, ...shares.map(group))
    return make("div", {className: "row", style: `--colour: ${colour}`}, label, groups, make("strong", {}, ctr))
  }
  one("#audience .rows").replaceChildren(one("#audience .everyone"), ...rows.map(row))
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
  const cramped = one("figure").offsetWidth < 14 * rem()
  for (const plot of plots) {
    if (plot.name.startsWith("curves")) {
      plot.below[0].ticker.setv({desired_num_ticks: cramped ? 2 : 4}, {sync: false})
      plot.setv({min_border_left: Math.round(3.25 * rem())}, {sync: false})
    }
    plot.setv({min_border_right: Math.round(rem())}, {sync: false})
    for (const axis of [...plot.left, ...plot.below]) {
      axis.setv({major_label_text_font_size: `${Math.round(0.875 * rem())}px`}, {sync: false})
    }
  }
  showWatched()
}
addEventListener("resize", scaleCharts)
if (one("#loop")) new ResizeObserver(() => state.view === "loop" && showLoop(state.loop)).observe(one("#loop"))

// HISTORY. A place is a scenario and an address. The URL holds the present one, for links. The
// tab's own storage holds it too, with the places for Undo and Redo, so that a reload loses none.
const MOST_UNDOS = 200
const REWRITE_MS = 400
const FREE_REWRITES = 30 // Browsers ignore a page that rewrites its URL too often.

const {query, lesson} = document.body.dataset
const recall = (name) => JSON.parse(sessionStorage.getItem(`feedsim ${name}`))
const remember = (name, value) => sessionStorage.setItem(`feedsim ${name}`, JSON.stringify(value))
const places = recall(`places ${lesson}`) ?? {undo: [], redo: []}
let here = recall(`here ${lesson}`)
let lastChange = null
let rewriteTimer = null
let recentRewrites = 0

// Record an answer's address. If its command can be undone, Undo will lead to the place before it.
function recordAddress(answer, command) {
  const changed = here && (here.query !== query || here.address !== answer.address)
  const name = command.name ?? answer.undoable
  // One slider's moves in a row are undone together, and so are the pulls of one Play.
  const change = command.runsOn ? `${command.action} ${command.index}` : null
  if (changed && name && !(change && change === lastChange)) {
    places.undo = [...places.undo, {...here, name}].slice(-MOST_UNDOS)
    places.redo = []
    remember(`places ${lesson}`, places)
  }
  if (changed) lastChange = change
  remember(`here ${lesson}`, (here = {query, address: answer.address}))
}

// Undo or redo a change. Return whether that leads to another variant, and so to another page.
function travel(way) {
  const place = places[way].pop()
  if (!place) return false
  places[way === "undo" ? "redo" : "undo"].push({...here, name: place.name})
  remember(`places ${lesson}`, places)
  const notice = `${way === "undo" ? "Undid" : "Redid"} ${place.name}.`
  if (place.query === query) {
    queue.unshift({action: "revisit", address: place.address, notice})
    return false
  }
  const address = place.address.replace(/truth=\d/, `truth=${Number(state.truth)}`)
  remember(`here ${lesson}`, {query: place.query, address, notice})
  leave(() => location.replace(`${place.query}#${address}`))
  return true
}

// Return the command that opens this page: at the URL's address, or on a reload where it left off.
function opening(isNewPage) {
  const reloaded = isNewPage && performance.getEntriesByType("navigation")[0]?.type === "reload"
  const resumes = here?.query === query && (reloaded || here.notice)
  const fields = new URLSearchParams(resumes ? here.address : location.hash.slice(1))
  // Once the truth is hidden, only its switch shows it again.
  if (recall("hidden")) fields.set("truth", 0)
  const address = [...fields].map((field) => field.join("=")).join("&").slice(0, 40_000)
  if (resumes) return {action: "open", address, notice: here.notice}
  return {action: "open", address, name: here?.query === query ? "opening a link" : "the change of variant"}
}

function rewriteUrl() {
  if (playing || recentRewrites > FREE_REWRITES) rewriteTimer ??= setTimeout(rewriteUrlNow, REWRITE_MS)
  else rewriteUrlNow()
}

function rewriteUrlNow() {
  cancelRewrite()
  if (location.hash === `#${here.address}`) return
  history.replaceState(null, "", `${query}#${here.address}`)
  recentRewrites++
  setTimeout(() => recentRewrites--, FREE_REWRITES * REWRITE_MS)
}
addEventListener("beforeunload", () => rewriteTimer && rewriteUrlNow())

function cancelRewrite() {
  clearTimeout(rewriteTimer)
  rewriteTimer = null
}

function showHistory() {
  for (const way of ["undo", "redo"]) one(`#${way}`).ariaDisabled = !places[way].length
}

// CONNECTION. Commands go to the server one at a time. While the page plays, it keeps the clock.
const SLOW_ANSWER_MS = 700
const MOST_DAYS_A_FRAME = 7

let channel = null
let pending = null // The command that awaits its answer.
let queue = []
let serial = 0
let playing = false
let lastStep = null
let nextFrame = 0
let error = ""
let notice = "" // What the last Undo or Redo did.
let slowTimer = null

function send(action, details = {}) {
  error = notice = ""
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
  while (["undo", "redo"].includes(queue[0]?.action)) if (travel(queue.shift().action)) return
  pending = queue.shift() ?? (state.busy ? {action: "work"} : null)
  document.body.dataset.busy = pending !== null
  if (!pending) return
  if (!state.busy) slowTimer = setTimeout(() => setStatus("Working…"), SLOW_ANSWER_MS)
  const {name, notice, runsOn, ...command} = pending // These three are only for the history.
  channel.command = JSON.stringify({serial: ++serial, ...command})
}

// Mark the page as busy, and navigate away from it.
function leave(go) {
  play(false)
  channel = null
  document.body.dataset.busy = true
  go()
}

function receive() {
  if (!channel) return
  const answer = JSON.parse(channel.state)
  const command = pending
  clearTimeout(slowTimer)
  pending = null
  error = answer.error ?? error
  notice = command.notice ?? notice
  const stepped = ["step", "work"].includes(command.action)
  if (answer.error || answer.finished || (stepped && answer.awaits_rescue)) play(false)
  if (stepped && answer.awaits_rescue && !state.awaits_rescue) bringIntoView(".policies")
  if (answer.file) save(answer.file)
  state = {...state, ...answer}
  if (state.cards) show()
  if (state.cards && !queue.length) showControls() // Queued commands are newer than this answer.
  showStatus()
  // A URL that was just typed is newer than this answer. A refused one stays, to be corrected.
  const overtaken = queue.some(({action}) => action === "open")
  const refused = error && ["open", "work"].includes(command.action)
  if (answer.address) recordAddress(answer, command)
  if (answer.address && !overtaken && !refused) rewriteUrl()
  showHistory()
  sendNext()
}

function showStatus() {
  if (error) setStatus(error, "error")
  else setStatus(`${notice} ${state.prompt ?? ""}`.trim(), state.awaits_rescue || state.over ? "call" : "")
}

function openAddress(isNewPage) {
  cancelRewrite()
  play(false)
  queue = [opening(isNewPage)]
  error = notice = ""
  sendNext()
}
addEventListener("hashchange", () => openAddress(false))
// A page that Back takes out of the browser's cache has lost its connection.
addEventListener("pageshow", ({persisted}) => persisted && location.reload())

function save(text) {
  const href = URL.createObjectURL(new Blob([text], {type: "application/toml"}))
  make("a", {href, download: document.body.dataset.file}).click()
}

function play(shouldPlay) {
  playing = shouldPlay
  cancelAnimationFrame(nextFrame)
  lastStep = null
  if (playing) nextFrame = requestAnimationFrame(frame)
  else if (rewriteTimer) rewriteUrlNow()
  write(one("#play"), playing ? "Pause" : "Play")
}

const pullCount = () => (one("#times") ? {times: Number(one("#times").value)} : {})

// A frame comes only after the last one was painted, so play never outruns the screen. To keep the
// pace on a slow screen, one frame may cover a third of a second's days.
function frame(now) {
  const speed = Number(one("#speed").value)
  const due = lastStep === null ? 1 : ((now - lastStep) * speed) / 1000
  if (channel && !pending && due >= 1) {
    lastStep = now
    const times = Math.min(Math.round(due), Math.ceil(speed / 3), MOST_DAYS_A_FRAME)
    send("step", {times, ...pullCount(), runsOn: true})
  }
  nextFrame = requestAnimationFrame(frame)
}

function connect(model) {
  channel = model
  channel.properties.state.change.connect(receive)
  plots = channel.document.roots().filter((root) => root !== channel)
  scaleCharts()
  openAddress(true)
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
  "#redo": () => pauseAndSend("redo"),
  "#more-seeds": () => send("more_seeds"),
  "#next-seed": () => pauseAndSend("seed", {seed: (Number(state.seed) + 1) % (mostSeed + 1)}),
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
one("#truth").onchange = ({target}) => {
  remember("hidden", !target.checked)
  send("truth", {checked: target.checked})
}
one("#totals")?.addEventListener("change", ({target}) => send("totals", {checked: target.selectedIndex > 0}))
one("#variant")?.addEventListener("change", ({target}) => {
  leave(() => location.assign(`${target.value}#seed=${state.seed}&truth=${Number(state.truth)}`))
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
    else send("slide", {index, value: value(), runsOn: !("trials" in slider.dataset)})
    scrolled = false
  }
  input.onblur = () => (dragged = null)
})

// The seed box gives up the focus once a seed is entered, so that digits pull levers again.
const seedBox = one("#seed")
const mostSeed = Number(seedBox.dataset.most)
seedBox.onfocus = () => seedBox.select()
seedBox.onkeydown = ({key}) => {
  if (key === "Escape") seedBox.value = state.seed
  if (key === "Enter" || key === "Escape") seedBox.blur()
}
seedBox.onchange = () => {
  const text = seedBox.value.trim()
  if (text === state.seed && !pending) return
  if (/^\d+$/.test(text) && Number(text) <= mostSeed) return pauseAndSend("seed", {seed: Number(text)})
  seedBox.value = state.seed
  play(false)
  error = `A seed is a whole number from 0 to ${mostSeed.toLocaleString("en")}. This is still seed ${state.seed}.`
  showStatus()
}

// No key is a shortcut while one types: in the seed box, or in a list, where letters pick an entry.
// A list that was used with the pointer gives up the focus, so that the shortcuts work again.
let typed = false
let tabbed = false
document.addEventListener("pointerdown", () => (typed = tabbed = false))
document.addEventListener("change", ({target}) => target.matches("select") && !typed && target.blur())
const isTyping = ({target}) => target.matches("#seed, select")
// Space toggles Play, unless the user reached a switch or a heading with the Tab key.
const spacePlays = (event) => event.key === " " && !isTyping(event) && !(tabbed && event.target.matches("[type=checkbox], summary"))
const keys = {p: "#play", s: "#step", r: "#rescue", t: "#truth", u: "#undo", y: "#redo"}

document.addEventListener("keydown", (event) => {
  typed = true
  if (event.key === "Tab") tabbed = true
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return
  const key = spacePlays(event) ? "p" : event.key.toLowerCase()
  const lever = levers[Number(key) - 1]
  const control = Object.hasOwn(keys, key) ? one(keys[key]) : lever
  if (!control) return
  event.preventDefault()
  if (!event.repeat || key === "s" || lever) control.click()
})
// Some browsers click the focused button on Space's keyup, even if its keydown was prevented.
document.addEventListener("keyup", (event) => spacePlays(event) && event.preventDefault())
