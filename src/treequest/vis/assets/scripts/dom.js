// Building blocks for the page. Strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

/** An element, from "tag.class.class", its properties and its children. Empty children are dropped. */
export function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  for (const child of present(children)) made.append(child);
  return made;
}

/** A block that is filled with `build()` once `load()` is done, and is then left alone while its key is the same. */
export const lazyBlock = (key, load, build) => element("div.lazy", { key, load, build });

async function fill(block) {
  const failed = () => {
    block.key = null; // so the next update tries again
    return [element("p.note", {}, "This text could not be loaded.")];
  };
  block.replaceChildren(...present(await block.load().then(block.build, failed)));
  block.dispatchEvent(new Event("filled", { bubbles: true }));
}

/**
 * Makes `parent` hold `children`, reusing the elements that it has. So an update leaves the reader's scrolling,
 * focus, selection and opened parts as they are. Elements are the same if their tag, classes and `key` are.
 */
export function patch(parent, children) {
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  patchChildren(parent, present(children).map((child) => (typeof child === "string" ? new Text(child) : child)));
  if (hadFocus && document.activeElement !== focused) {
    (focused.isConnected ? focused : parent).focus({ preventScroll: true });
  }
}

function patchChildren(parent, children) {
  const identity = (node) => `${node.nodeName} ${node.className} ${node.key}`;
  const spare = d3.group(parent.childNodes, identity);
  const reused = children.map((child) => spare.get(identity(child))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  children.forEach((child, place) => {
    const old = reused[place];
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? child, next);
    if (old) patchNode(old, child);
    else if (child instanceof Element) [child, ...child.querySelectorAll(".lazy")].filter((it) => it.load).map(fill);
  });
}

function patchNode(old, fresh) {
  if (old instanceof CharacterData) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!fresh.load) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    old.onclick = fresh.onclick;
    patchChildren(old, [...fresh.childNodes]);
  }
}
