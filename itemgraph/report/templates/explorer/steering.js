// Moves the map, and finds the item under a pointer: by mouse, by touch and by keyboard.

const tip = document.getElementById("tip");

let flight = 0;

function lookAt(x, y, zoom) {
  cancelAnimationFrame(flight);
  view.zoom = clamp(zoom, 1, MOST_ZOOM);
  // The further out, the nearer the middle the view stays, so the map cannot be lost.
  const slack = Math.min(1, 3 * (1 - 1 / view.zoom)) / 2;
  view.x = clamp(x, data.map.width * (0.5 - slack), data.map.width * (0.5 + slack));
  view.y = clamp(y, data.map.height * (0.5 - slack), data.map.height * (0.5 + slack));
  tip.hidden = true;
  redraw();
}

// Glides, so that the eye keeps its place.
function flyTo(x, y, zoom) {
  const from = { ...view };
  const began = performance.now();
  const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : 350;
  function step() {
    const done = duration ? Math.min((performance.now() - began) / duration, 1) : 1;
    const between = (start, end) => start + (end - start) * (1 - (1 - done) ** 3);
    lookAt(between(from.x, x), between(from.y, y), between(from.zoom, zoom));
    if (done < 1) flight = requestAnimationFrame(step);
  }
  step();
}

const showAll = () => flyTo(data.map.width / 2, data.map.height / 2, 1);

function showDiscs(discs, mostZoom) {
  const span = (axis) => {
    const low = Math.min(...discs.map((disc) => disc[axis] - disc.radius));
    const high = Math.max(...discs.map((disc) => disc[axis] + disc.radius));
    return { middle: (low + high) / 2, pixels: (high - low) * pixelsPerUnit() };
  };
  const [x, y] = [span("x"), span("y")];
  const [across, down] = isTurned() ? [y, x] : [x, y];
  const growth = Math.min((view.width - 100) / across.pixels, (view.height - TOOLS_HEIGHT - 70) / down.pixels);
  flyTo(x.middle, y.middle, clamp(view.zoom * growth, 1, mostZoom));
}

// Brings the open item with its flows, or the community that is picked out, into view.
function showPicked() {
  const closest = Math.max(1, (45 * Math.sqrt(places.length)) / view.height); // More dots, or less room, need more zoom.
  if (state.item !== null) showDiscs(litItems().map((item) => places[item]), closest);
  else if (state.group !== null && state.colouring === BY_COMMUNITY) showDiscs([islands[state.group]], MOST_ZOOM);
  else showAll();
}

function moveBy(right, down) {
  const [x, y] = isTurned() ? [down, right] : [right, down];
  lookAt(view.x - x / pixelsPerUnit(), view.y - y / pixelsPerUnit(), view.zoom);
}

// The point of the frame that is given stays where it is.
function zoomBy(factor, fixed = onScreen(view)) {
  const middle = onScreen(view);
  const before = view.zoom;
  lookAt(view.x, view.y, view.zoom * factor);
  const growth = view.zoom / before - 1;
  moveBy((middle.x - fixed.x) * growth, (middle.y - fixed.y) * growth);
}

function pointOf(event) {
  const box = canvas.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

const labelAt = (event) => document.elementFromPoint(event.clientX, event.clientY)?.dataset ?? {};

function itemAt(event) {
  const label = labelAt(event);
  if (label.island) return null;
  if (label.item) return Number(label.item);
  const point = pointOf(event);
  let nearest = null;
  let least = matchMedia("(pointer: coarse)").matches ? 16 : 6;
  places.map(onScreen).forEach((disc, item) => {
    const distance = Math.hypot(disc.x - point.x, disc.y - point.y) - disc.radius;
    if (distance < least) {
      nearest = item;
      least = distance;
    }
  });
  return nearest;
}

function showTip(event) {
  const item = itemAt(event);
  tip.hidden = item === null;
  frame.classList.toggle("pointing", item !== null);
  if (item === null) return;
  const { x, y } = pointOf(event);
  tip.textContent = `${shorten(nameOf(item), 90)} · ${counted(data.views[item], "view")}`;
  tip.style.left = `${clamp(x + 12, 0, view.width - 262)}px`;
  tip.style.top = `${Math.max(y - 36, 0)}px`;
}

// A click on empty map does nothing, as it is mostly a dot that was missed.
function openClicked(event) {
  const { island } = labelAt(event);
  const item = itemAt(event);
  if (island) goTo({ group: island, colour: BY_COMMUNITY.name });
  else if (item !== null) goTo({ item });
}

// One finger of two has moved. The map follows their middle, and grows with the distance between them.
function pinch(from, to, other) {
  const spread = (point) => Math.max(Math.hypot(point.x - other.x, point.y - other.y), 1);
  moveBy((to.x - from.x) / 2, (to.y - from.y) / 2);
  zoomBy(spread(to) / spread(from), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
}

function steerMap() {
  const pressed = new Map();
  let travelled = 0;

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    travelled = pressed.size ? Infinity : 0;
    pressed.set(event.pointerId, pointOf(event));
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    const last = pressed.get(event.pointerId);
    if (!last) return showTip(event);
    const now = pointOf(event);
    const other = [...pressed.values()].find((point) => point !== last);
    pressed.set(event.pointerId, now);
    travelled += Math.hypot(now.x - last.x, now.y - last.y);
    if (other) pinch(last, now, other);
    else if (event.pointerType !== "touch") moveBy(now.x - last.x, now.y - last.y); // One finger scrolls the page.
  });
  frame.addEventListener("click", (event) => {
    const wasDragged = travelled > (event.pointerType === "touch" ? 16 : 6);
    if (!wasDragged && !isSecondClick(event)) openClicked(event);
  });
  frame.addEventListener("pointerup", (event) => pressed.delete(event.pointerId));
  frame.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  frame.addEventListener("pointerleave", () => (tip.hidden = true));

  // The wheel alone scrolls the page. A pinch on a touchpad arrives as the wheel with Ctrl.
  const zoomByWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), pointOf(event));
  };
  frame.addEventListener("wheel", zoomByWheel, { passive: false });

  const keys = {
    ArrowLeft: () => moveBy(60, 0),
    ArrowRight: () => moveBy(-60, 0),
    ArrowUp: () => moveBy(0, 60),
    ArrowDown: () => moveBy(0, -60),
    "+": () => zoomBy(1.6),
    "=": () => zoomBy(1.6),
    "-": () => zoomBy(1 / 1.6),
    0: showAll,
  };
  frame.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  document.getElementById("zoom-in").addEventListener("click", keys["+"]);
  document.getElementById("zoom-out").addEventListener("click", keys["-"]);
  document.getElementById("zoom-fit").addEventListener("click", showAll);

  new ResizeObserver(() => {
    measureFrame();
    redraw();
  }).observe(frame);
}
