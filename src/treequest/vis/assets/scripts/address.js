// The address holds what a link or a reload should keep: #problem=NAME&node=12, and a study's sort=-calls.

// A notebook's frame has no address of its own, so there the page only remembers one.
export const hasAddress = location.protocol !== "about:";
let remembered = "";

export function readAddress() {
  const parts = new URLSearchParams((hasAddress ? location.hash : remembered).slice(1));
  return { problem: parts.get("problem"), node: parts.get("node"), sort: parts.get("sort") };
}

/** The present address with these parts changed. Null leaves one out. */
export function addressWith(parts) {
  const entries = Object.entries({ ...readAddress(), ...parts });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== null))}`;
}

/** With "pushState", the change is a step that the browser's Back undoes. */
export function setAddress(parts, method = "replaceState") {
  remembered = addressWith(parts);
  if (hasAddress) history[method](null, "", remembered === "#" ? location.pathname + location.search : remembered);
}
