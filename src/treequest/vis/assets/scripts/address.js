// The address names the open problem and the selected node: #problem=NAME&node=12.

// A notebook's frame has no address of its own.
export const hasAddress = location.protocol !== "about:";

export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return { problem: parts.get("problem"), node: parts.get("node") };
}

export function addressOf(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value !== null))}`;
}

const withoutEmptyHash = (hash) => (hash === "#" ? location.pathname + location.search : hash);

/** Names a node by its position, or with null none. */
export function setAddressedNode(node) {
  const hash = addressOf({ ...readAddress(), node: node === null ? null : node - 1 });
  if (hasAddress) history.replaceState(null, "", withoutEmptyHash(hash));
}

/** Names a problem, as a step that the browser's Back undoes. */
export function setAddressedProblem(problem) {
  if (hasAddress) history.pushState(null, "", withoutEmptyHash(addressOf({ problem })));
}
