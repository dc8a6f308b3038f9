// A state_formatter's HTML. It is parsed inertly and cut down to elements that only display; behind that, the
// page's Content-Security-Policy stops every script but its own and every request.
import { element } from "./dom.js";

const DISPLAY_TAGS = new Set(
  `a abbr article b big blockquote br caption center cite code col colgroup dd del details dfn div dl dt em
  figcaption figure font footer h1 h2 h3 h4 h5 h6 header hr i img ins kbd li main mark meter ol p pre progress q s
  samp section small span strike strong style sub summary sup table tbody td tfoot th thead time tr tt u ul var wbr
  svg circle clippath defs desc ellipse g image line lineargradient marker mask path pattern polygon polyline
  radialgradient rect stop symbol text textpath title tspan use
  math mfrac mi mn mo mover mroot mrow mspace msqrt msub msubsup msup mtable mtd mtext mtr munder munderover`
    .split(/\s+/),
);
const ADDRESS = /^(src|srcset|href|background|ping)$/;

function parseInert(source) {
  return new DOMParser().parseFromString(`<!doctype html><body>${source}`, "text/html").body;
}

function keepsAttribute(tag, { localName, value }) {
  if (localName.startsWith("on")) return false;
  if (!ADDRESS.test(localName)) return true;
  if (tag === "img" || tag === "image") return localName !== "srcset" && /^\s*data:image\//i.test(value);
  return tag !== "a" && localName === "href" && value.startsWith("#");
}

export function showMarkup(source) {
  const body = parseInert(source);
  for (const each of [...body.querySelectorAll("*")]) {
    const tag = each.localName.toLowerCase();
    if (tag === "script" || tag === "metadata") each.remove();
    else if (!DISPLAY_TAGS.has(tag)) each.replaceWith(...each.childNodes);
    else [...each.attributes].filter((it) => !keepsAttribute(tag, it)).forEach((it) => each.removeAttributeNode(it));
  }
  // The shadow root keeps the formatter's styles in, and the frame's `contain` keeps its boxes in.
  const host = element("div");
  const frame = element(body.firstElementChild ? "div.markup" : "div.markup.text", {}, host);
  const fit = element("style", {}, "img, svg { max-width: 100%; height: auto } pre { white-space: pre-wrap }");
  host.attachShadow({ mode: "open" }).append(fit, ...body.childNodes);
  return frame;
}

/** What a node says, for searching and comparing. */
export function wordsOf(run, node) {
  if (!run.markup.has(node)) return run.text[node];
  run.words ??= [];
  run.words[node] ??= parseInert(run.text[node].replace(/<(br|\/p|\/div|\/li|\/tr)\b/gi, "\n$&")).textContent;
  return run.words[node];
}
