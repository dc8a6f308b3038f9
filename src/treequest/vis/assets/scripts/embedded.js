// The data of a page that is one file. Its texts follow the scripts in bundles, so it is usable before they are read.
import { byId } from "./dom.js";
import { makeTexts } from "./texts.js";

/** A bundle's element, once the browser has read all of it. */
function arrival(first) {
  return new Promise((resolve, reject) => {
    const observer = new MutationObserver(look);
    function look() {
      const bundle = byId(`bundle-${first}`);
      if (bundle?.nextElementSibling) resolve(bundle);
      else if (document.readyState !== "loading") reject(new Error("This file is cut short. Copy or draw it again."));
      else return;
      observer.disconnect();
    }
    observer.observe(document.body, { childList: true });
    document.addEventListener("readystatechange", look);
    look();
  });
}

async function unpack(first) {
  const { type, text } = await arrival(first);
  if (type === "application/json") return JSON.parse(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Returns a function that gives `show` a problem by its name, or with null the whole: a study, or the one search. */
export function readEmbedded(show) {
  const { bundleStarts, searches, study } = JSON.parse(byId("data").text);
  const bundles = {};
  const texts = makeTexts(async (id) => {
    const first = bundleStarts[d3.bisectRight(bundleStarts, id) - 1];
    return { first, texts: await (bundles[first] ??= unpack(first)) };
  });
  return async (problem) => {
    const id = searches[study ? study.problems.findIndex(({ name }) => name === problem) : 0] ?? null;
    await texts.load([id]);
    const search = id === null ? null : JSON.parse(texts.get(id));
    await show({ identity: "", status: (search ?? study).status, study, problem, search, texts });
  };
}
