// morph changes a part of the page to match a fresh copy, and touches only what differs.
// So the reader's focus, selection, typed text and scroll position all survive a refresh.
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return morphText(old, fresh.data);
  if (old.open) fresh.open = true; // the reader has opened these details
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const unclaimed = new Map();
  for (const node of old.childNodes) unclaimed.set(identity(node), [...(unclaimed.get(identity(node)) ?? []), node]);
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = unclaimed.get(identity(child))?.shift();
    if (twin) morph(twin, child);
    return twin ?? child;
  });
  for (const nodes of unclaimed.values()) for (const node of nodes) node.remove();

  wanted.forEach((node, i) => {
    // Moving a node drops its focus and selection, so the nodes in its way move instead.
    if (node.parentNode === old && inUse(node)) while (old.childNodes[i] !== node) old.childNodes[i].remove();
    if (old.childNodes[i] !== node) old.insertBefore(node, old.childNodes[i] ?? null);
  });
}

const identity = (node) => node.id || `${node.nodeName}.${node.classList?.[0] ?? ""}`;

const inUse = (node) => node.contains(document.activeElement) || getSelection().containsNode(node, true);

// morphText replaces only the words that differ, last first, so that a selection among the others stays.
function morphText(node, text) {
  if (node.data === text) return;
  const [was, now] = [node.data, text].map((words) => words.split(/(?= )/));
  while (was.length && now.length && was.at(-1) === now.at(-1)) was.pop(), now.pop();
  if (was.length !== now.length) {
    let start = 0;
    while (was.length && was[0] === now[0]) (start += was.shift().length), now.shift();
    return node.replaceData(start, was.join("").length, now.join(""));
  }
  for (let end = was.join("").length; was.length; ) {
    const [before, after] = [was.pop(), now.pop()];
    end -= before.length;
    if (before !== after) node.replaceData(end, before.length, after);
  }
}
