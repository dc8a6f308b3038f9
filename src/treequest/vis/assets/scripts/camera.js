// Zoom, pan and fit.
import { byId } from "./dom.js";
import { BOX_HEIGHT, fittingScale } from "./layout.js";

const MARGIN = { side: 28, top: 30, bottom: 48 };

export function makeCamera() {
  const svg = d3.select("#tree");
  const zoom = d3.zoom().scaleExtent([0.005, 6]).on("zoom", ({ transform, sourceEvent }) => {
    d3.select("#scene").attr("transform", transform);
    if (sourceEvent) camera.follows = false;
  });
  // In a notebook the wheel is for scrolling the notebook. A pinch counts as the wheel with Ctrl.
  const isFramed = window !== top;
  zoom.filter((event) => (event.type === "wheel" ? !isFramed || event.ctrlKey || event.metaKey : !event.button));
  byId("zoom-hint").hidden = !isFramed;
  svg.call(zoom).on("dblclick.zoom", null);
  const transform = () => d3.zoomTransform(svg.node());

  const camera = {
    /** Whether the picture is refitted as it changes, which holds until the reader moves it. */
    follows: true,
    room() {
      const { clientWidth, clientHeight } = byId("canvas");
      return {
        width: Math.max(50, clientWidth - 2 * MARGIN.side),
        height: Math.max(50, clientHeight - MARGIN.top - MARGIN.bottom),
      };
    },
    fit(layout) {
      camera.follows = true;
      const room = camera.room();
      const scale = fittingScale(layout, room);
      const x = MARGIN.side + (room.width - scale * layout.width) / 2;
      const y = MARGIN.top + (room.height - scale * (layout.height - BOX_HEIGHT)) / 2;
      svg.call(zoom.transform, d3.zoomIdentity.translate(x, y).scale(scale));
    },
    zoomBy(factor) {
      camera.follows = false;
      svg.call(zoom.scaleBy, factor);
    },
    /** Keeps an item that moved from `before` to `after` at its place on the screen. */
    hold(before, after) {
      svg.call(zoom.translateBy, before.x - after.x, before.y - after.y);
    },
    /** Pans no further than it takes to bring an item into view. */
    reveal(item, width) {
      const [{ k }, room] = [transform(), camera.room()];
      const [x, y] = transform().apply([item.x, item.y]);
      const inside = (value, low, high) => Math.max(low, Math.min(high, value)) - value;
      const right = MARGIN.side + room.width - k * width;
      const bottom = MARGIN.top + room.height;
      svg.call(zoom.translateBy, inside(x, MARGIN.side, right) / k, inside(y, MARGIN.top, bottom) / k);
    },
  };
  return camera;
}
