import { morph } from "./morph.js";

const refreshMillis = 5000;
const patienceMillis = 10000;
const typingMillis = 250;
const copiedMillis = 2000;

const main = document.querySelector("main[data-live]");
let timer;
let latest = 0;

function refreshIn(millis) {
  clearTimeout(timer);
  timer = setTimeout(refresh, millis);
}

async function refresh() {
  const turn = ++latest;
  const fresh = await load();
  if (turn !== latest) return; // the filter has changed since, and a later refresh is on its way
  const freshMain = fresh?.querySelector("main[data-live]"); // a proxy's error or login page has none
  if (freshMain) morph(main, keepFlagsWhole(freshMain));
  document.title = freshMain ? fresh.title : "Cannot see · poisonwatch";
  document.getElementById("stale").hidden = Boolean(freshMain);
  refreshIn(refreshMillis);
}

async function load() {
  try {
    const response = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(patienceMillis) });
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

// A browser would break a line after any dash of a flag's name.
function keepFlagsWhole(root) {
  for (const code of root.querySelectorAll("code")) {
    const parts = code.textContent.split(/((?<![^\s'])--?[\w.-]{1,30})/);
    code.replaceChildren(...parts.filter(Boolean).map((part) => (/^--?[\w.-]{1,30}$/.test(part) ? span(part) : part)));
  }
  return root;
}

const span = (textContent) => Object.assign(document.createElement("span"), { textContent });

keepFlagsWhole(document);
if (main) {
  refreshIn(refreshMillis);
  // A phone stops timers while its screen is off.
  document.addEventListener("visibilitychange", () => document.hidden || refreshIn(0));
  main.addEventListener("input", ({ target }) => {
    history.replaceState(null, "", target.value ? "?" + new URLSearchParams({ q: target.value }) : location.pathname);
    latest++;
    refreshIn(typingMillis);
  });
}

// navigator.clipboard exists only on https and localhost; copying a selection works on plain http too.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (!document.execCommand("copy")) return; // the command stays selected, for Ctrl-C
  getSelection().removeAllRanges();
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), copiedMillis);
});
