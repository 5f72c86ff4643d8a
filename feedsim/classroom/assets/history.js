// Keeps the lesson in the address. Each change is an entry of the browser's history, so Back undoes it.
// Browsers refuse an address that is rewritten more than about three times a second for long.
const REWRITE_MS = 400

let address = null // That of the lesson on the screen.
let unwritten = false
let rewriteTimer = null
let lastAct = null
let clocks = [] // Of this page's entries, by depth.

const depth = () => history.state?.depth ?? 0
const ahead = () => Math.max(clocks.length - 1 - depth(), 0)
// A browser keeps only its latest entries.
const canUndo = () => depth() > 0 && history.length - ahead() > 1
const url = () => `${document.body.dataset.query}#${address}`

// Undo also leads back to the scenario from which this one was picked.
if (!history.state && document.referrer.startsWith(`${location.origin}/`)) history.replaceState({depth: 1}, "")

function remember(answer, command, inAHurry) {
  // One slider's moves in a row are undone together.
  const act = `${command.action} ${command.place}`
  const changed = answer.address !== address
  if (changed && answer.undoable && !(command.action === "slide" && act === lastAct)) {
    unwritten = true
    rewrite()
    address = answer.address
    history.pushState({depth: depth() + 1}, "", url())
    clocks = clocks.slice(0, depth())
  }
  if (changed) lastAct = act
  address = answer.address
  unwritten = location.hash !== `#${address}`
  if (inAHurry) rewriteTimer ??= setTimeout(rewrite, REWRITE_MS)
  else rewrite()
  clocks[depth()] = state.clock
}

function rewrite() {
  if (unwritten && address !== null) history.replaceState(history.state, "", url())
  forgetUnwritten()
}
addEventListener("beforeunload", rewrite)

function forgetUnwritten() {
  clearTimeout(rewriteTimer)
  rewriteTimer = null
  unwritten = false
}

function showHistory() {
  one("#undo").ariaDisabled = !canUndo()
  one("#redo").hidden = !ahead()
  write(one("#redo"), `Redo: ${clocks[depth() + 1]?.split(" of")[0].toLowerCase() ?? "the change"}`)
}
