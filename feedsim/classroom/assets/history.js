// Keeps the lesson in the address. Each change is an entry of the browser's history, so Back undoes it.
const CHANGES = ["reset", "restore", "seed", "slide", "rescue", "add", "close"]
// Browsers refuse an address that is rewritten more than about three times a second for long.
const REWRITE_MS = 400

let unwritten = null
let rewriteTimer = null
let lastAct = null

const depth = () => history.state?.depth ?? 0
const urlOf = (address) => `${document.body.dataset.query}#${address}`

function remember(address, command, inAHurry) {
  if (address !== (unwritten ?? location.hash.slice(1))) {
    // One slider's moves in a row are undone together.
    const act = `${command.action} ${command.place}`
    const isNew = CHANGES.includes(command.action) && !(command.action === "slide" && act === lastAct)
    lastAct = act
    if (isNew) {
      rewrite()
      history.pushState({depth: depth() + 1}, "", urlOf(address))
    } else {
      unwritten = address
    }
  }
  if (inAHurry) rewriteTimer ??= setTimeout(rewrite, REWRITE_MS)
  else rewrite()
  one("#undo").ariaDisabled = !depth()
}

function rewrite() {
  const address = unwritten
  forgetUnwritten()
  if (address !== null) history.replaceState(history.state, "", urlOf(address))
}

function forgetUnwritten() {
  clearTimeout(rewriteTimer)
  unwritten = rewriteTimer = null
}
