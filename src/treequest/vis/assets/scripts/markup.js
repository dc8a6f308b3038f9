// A state_formatter's HTML. DOMPurify cuts it down to what only displays; behind that, the page's
// Content-Security-Policy stops every script but its own and every request.
import { element } from "./dom.js";

const DISPLAY_ONLY = {
  RETURN_DOM_FRAGMENT: true,
  FORCE_BODY: true, // or a style sheet that comes first is dropped
  ADD_TAGS: ["use"],
  FORBID_TAGS: ["form", "input", "button", "select", "textarea", "dialog", "audio", "video", "source", "track"],
  FORBID_ATTR: ["srcset", "background", "poster", "action", "popover"],
};

// The only addresses that stay are of pictures held in the text, and of a drawing's own parts.
DOMPurify.addHook("uponSanitizeAttribute", ({ localName }, attribute) => {
  if (!/^(src|href|xlink:href)$/.test(attribute.attrName)) return;
  const allowed = { img: /^data:image\//i, image: /^data:image\//i, a: /(?!)/, area: /(?!)/ }[localName] ?? /^#/;
  attribute.keepAttr = allowed.test(attribute.attrValue);
});

export function showMarkup(source) {
  const cleaned = DOMPurify.sanitize(source, DISPLAY_ONLY);
  // The shadow root keeps the formatter's styles in, and the frame's `contain` keeps its boxes in.
  const host = element("div", { dir: "auto" });
  const frame = element(cleaned.firstElementChild ? "div.markup" : "div.markup.text", {}, host);
  const fit = element("style", {}, "img, svg { max-width: 100%; height: auto } pre { white-space: pre-wrap }");
  host.attachShadow({ mode: "open" }).append(fit, cleaned);
  return frame;
}

function wordsIn(source) {
  const lines = source.replace(/<(br|\/p|\/div|\/li|\/tr)\b/gi, "\n$&");
  // A parsed document is inert, and only its text is taken.
  const { body } = new DOMParser().parseFromString(`<!doctype html><body>${lines}`, "text/html");
  for (const unseen of body.querySelectorAll("style, script")) unseen.remove();
  return body.textContent;
}

/** What one of a node's loaded texts says, for searching, comparing and copying. */
export function wordsOf(run, node, id) {
  if (!run.markup.has(node)) return run.texts.get(id);
  const words = (run.texts.words ??= new Map());
  if (!words.has(id)) words.set(id, wordsIn(run.texts.get(id)));
  return words.get(id);
}
