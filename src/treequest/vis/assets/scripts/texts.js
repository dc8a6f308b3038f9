// A search's long texts, which are fetched by number when they are first wanted.

/** `fetchAround(id)` resolves to {first, texts}: consecutive texts, among them that one. */
export function makeTexts(fetchAround) {
  const known = new Map();
  return {
    get: (id) => known.get(id),
    async load(ids) {
      for (const id of ids) {
        if (id === null || known.has(id)) continue;
        const { first, texts } = await fetchAround(id);
        texts.forEach((text, place) => known.set(first + place, text));
      }
    },
  };
}
