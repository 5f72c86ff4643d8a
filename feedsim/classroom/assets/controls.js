// What each control and key does.
function stopThen(action, details) {
  play(false)
  send(action, details)
}

const chosen = () => ({place: one("#policy").selectedIndex})
const clicks = {
  "#play": () => play(!playing && (!state.finished || sent !== null)),
  "#step": () => stopThen("step", pulls()),
  "#reset": () => stopThen("reset"),
  "#undo": () => stopThen("undo"),
  "#restore": () => stopThen("restore"),
  "#redo": () => leave(() => history.forward()),
  "#rescue": () => {
    send("rescue", chosen())
    bringIntoView("#loop")
  },
  "#add": () => send("add", chosen()),
  "#download": () => send("download"),
  "#reload": () => location.reload(),
}
for (const [selector, act] of Object.entries(clicks)) one(selector)?.addEventListener("click", act)
one("#policy").onchange = showDescription
one("#truth").onchange = ({target}) => send("truth", {on: target.checked})
one("#totals")?.addEventListener("change", ({target}) => send("totals", {on: target.selectedIndex > 0}))
one("#variant")?.addEventListener("change", ({target}) => {
  leave(() => location.assign(`${target.value}#seed=${state.seed}`))
})
all(".views button").forEach((button, place) => (button.onclick = () => send("view", {place})))
levers.forEach((lever, place) => (lever.onclick = () => send("pull", {place, ...pulls()})))

one("#cards").onclick = ({target, detail: clickCount}) => {
  const place = all(".card").indexOf(target.closest(".card"))
  // A double click's second half would close the card that slid under it.
  if (place < 0 || clickCount > 1) return
  const closes = target.matches(".close")
  send(closes ? "close" : "watch", {place})
  if (closes) one(".watch").focus({preventScroll: true})
}

sliders.forEach((slider, place) => {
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
    else send("slide", {place, value: value()})
    scrolled = false
  }
  input.onblur = () => (dragged = null)
})

// The box lets go of the focus once a seed is entered, so that digits pull levers again.
const seedBox = one("#seed")
seedBox.onfocus = () => seedBox.select()
seedBox.onkeydown = ({key}) => {
  if (key === "Escape") seedBox.value = state.seed
  if (key === "Enter" || key === "Escape") seedBox.blur()
}
seedBox.onchange = () => {
  const text = seedBox.value.trim()
  const most = Number(seedBox.dataset.most)
  if (text === state.seed && !sent) return
  if (/^\d+$/.test(text) && Number(text) <= most) return stopThen("seed", {seed: Number(text)})
  seedBox.value = state.seed
  play(false)
  error = `A seed is a whole number from 0 to ${most.toLocaleString("en")}. This is still seed ${state.seed}.`
  showStatus()
}

// Space plays wherever a click has left the focus. It works a switch or list only if Tab led there.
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
// Some browsers press a button when the space comes up, whatever became of its going down.
document.addEventListener("keyup", (event) => spacePlays(event) && event.preventDefault())
