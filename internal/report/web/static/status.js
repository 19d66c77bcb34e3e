"use strict";

const refreshMillis = 5000;
const patienceMillis = 10000;

// Swapping the content would take away a selection, or a filter that is being typed.
const inUse = () => !getSelection().isCollapsed || document.activeElement.matches("input");

async function refresh() {
  try {
    const response = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(patienceMillis) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const status = fresh.getElementById("status");
    if (!status) throw new Error("not the status page"); // a proxy's error or login page
    if (inUse()) document.getElementById("status").replaceWith(status);
    else document.querySelector("main").replaceWith(fresh.querySelector("main"));
    document.title = fresh.title;
    document.getElementById("stale").hidden = true;
  } catch {
    document.title = "Cannot see · poisonwatch";
    document.getElementById("stale").hidden = false;
  }
  setTimeout(refresh, refreshMillis);
}
setTimeout(refresh, refreshMillis);

// navigator.clipboard exists only on https and localhost; copying a selection works on plain http too.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (!document.execCommand("copy")) return; // the command stays selected, for Ctrl-C
  getSelection().removeAllRanges();
  target.textContent = "Copied";
});
