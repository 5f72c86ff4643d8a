// Writes the server's state into the page: always as text, never as markup.
const one = (selector, within = document) => within.querySelector(selector)
const all = (selector) => [...document.querySelectorAll(selector)]
const phone = matchMedia("(max-width: 62rem)")
const sliders = all(".slider")
const levers = all(".lever")

let state = {}
let plots = []
let dragged = null

function write(element, text) {
  if (element && element.textContent !== (text ?? "")) element.textContent = text ?? ""
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

function tell(text, tone = "") {
  write(one("#status"), text)
  one("#status").className = tone
}

// A phone's page is longer than its screen.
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
  levers.forEach((lever, place) => {
    const {record, rate, latest, best} = state.levers[place]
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
  sliders.forEach((slider, place) => {
    const {value, absent} = state.sliders[place]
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
  state.cards.forEach(({name, policy, won, note, colour, numbers, caption}, place) => {
    const card = cards.children[place] ?? cards.appendChild(one("#card").content.firstElementChild.cloneNode(true))
    card.style.setProperty("--colour", colour)
    card.style.setProperty("--numbers", Math.max(numbers.length, 3))
    card.style.setProperty("--letters", name.length)
    card.classList.toggle("winner", Boolean(won))
    write(one(".watch", card), name)
    one(".watch", card).title = `${name}. ${state.descriptions[policy] ?? ""}`
    one(".watch", card).ariaPressed = place === state.watched
    write(one(".note", card), note)
    write(one(".caption", card), caption)
    one(".close", card).ariaLabel = `Close ${name}`
    const rows = numbers.map(([label, value]) => make("div", {}, make("dt", {}, label), make("dd", {}, value)))
    one("dl", card).replaceChildren(...rows)
  })
}

// A phone has room for one column of a panel that has one for each world.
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

function showLoop({nodes, hub}) {
  write(one("#loop .hub"), hub)
  all(".node").forEach((node, place) => {
    const {tone, ...texts} = nodes[place]
    node.dataset.tone = node.nextElementSibling.dataset.tone = tone
    node.style.setProperty("--letters", texts.gap.length)
    for (const [part, text] of Object.entries(texts)) write(one(`.${part}`, node), text)
  })
}

function showEstimates({hub, own, targets}) {
  write(one("#estimates .hub"), hub)
  const bar = ({label, text, note, length}) => [
    make("span", {}, label),
    make("i", {style: `--length: ${length}; --own: ${own}`}, note),
    make("b", {}, text),
  ]
  const target = ({name, bars}) => make("section", {}, make("h3", {}, name), ...bars.flatMap(bar))
  one("#estimates .targets").replaceChildren(...targets.map(target))
}

// The page's text grows with the screen. A canvas has to be told.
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
