// Puts as many labels above the map as fit. They go in by importance, each at the first spot that is free.

const MOST_LABELS = 150;
const ROOM_PER_LABEL = 1100; // Of an island's squared radius, in pixels.
const SMALLEST_NAMED_ISLAND = 6; // Its radius. The name of a speck would seem to be its neighbour's.

const fontFamily = getComputedStyle(frame).fontFamily;
const boxAt = (left, top, width, height) => ({ left, top, right: left + width, bottom: top + height });

function isInFrame(box) {
  return box.left >= 2 && box.top >= 2 && box.right <= view.width - 2 && box.bottom <= view.height - TOOLS_HEIGHT;
}

function overlap(one, other) {
  return one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;
}

class Labels {
  elements = [];
  taken = [];

  // `spotsFor` gives the possible top left corners of a label of some width.
  add(label, font, padding, height, spotsFor) {
    pen.font = `${font} ${fontFamily}`;
    const width = pen.measureText(label.textContent).width + 2 * padding;
    const box = spotsFor(width)
      .map(([left, top]) => boxAt(left, top, width, height))
      .find((box) => isInFrame(box) && !this.taken.some((other) => overlap(box, other)));
    if (!box) return false;
    this.taken.push(boxAt(box.left - 2, box.top - 1, width + 4, height + 2));
    this.elements.push(label);
    Object.assign(label.style, { font: pen.font, lineHeight: `${height}px`, width: `${width}px` });
    Object.assign(label.style, { left: `${box.left}px`, top: `${box.top}px` });
    return true;
  }

  addItem(item, { x, y, radius }) {
    const isOpen = item === state.item;
    const gap = isOpen ? Math.max(radius, 4) + 5 : radius + 1;
    const own = boxAt(x - gap, y - gap, 2 * gap, 2 * gap);
    if (state.item === null && this.taken.some((box) => overlap(box, boxAt(x, y, 0, 0)))) return false;
    const size = isOpen || HAS_FEW_ITEMS ? 14 : 11;
    const height = size + 3;
    const label = element("span", { "data-item": item }, shorten(places[item].name, 24));
    const fits = this.add(label, `${isOpen ? 700 : 400} ${size}px`, 2, height, (width) => [
      [x - width / 2, own.bottom],
      [x - width / 2, own.top - height],
      [own.right, y - height / 2],
      [own.left - width, y - height / 2],
    ]);
    if (fits) this.taken.push(own); // No later label may hide the dot.
    return fits;
  }

  // The name is cut to `most` letters.
  addIsland(island, { x, y, radius }, most) {
    const letters = [...islands[island].name];
    const text = letters.length > most ? `${letters.slice(0, most - 1).join("").trim()}…` : letters.join("");
    const label = element("span", { "data-island": island }, text);
    label.style.background = `color-mix(in srgb, ${islandColour(island)} 72%, #000)`;
    return this.add(label, "600 11px", 7, 18, (width) => {
      const left = clamp(x - width / 2, 3, view.width - width - 3);
      const isOverTheIsland = Math.abs(left + width / 2 - x) <= radius;
      return isOverTheIsland ? [[left, y - radius - 11], [left, y + radius - 7]] : [];
    });
  }
}

// Returns the items that got a label.
function placeLabels(discs, outlines, lit) {
  const labels = new Labels();
  const labelled = [];
  const first = state.item === null ? [] : lit;
  const others = HAS_FEW_ITEMS || !lit ? MAPPED : lit;

  function label(item) {
    const fits = !labelled.includes(item) && isInView(discs[item]) && labels.addItem(item, discs[item]);
    if (fits) labelled.push(item);
    return fits;
  }

  first.forEach(label);
  outlines.forEach((outline, island) => {
    if (outline.radius < SMALLEST_NAMED_ISLAND) return;
    const letters = Math.round(clamp(outline.radius / 2.2, 14, 40));
    if (!labels.addIsland(island, outline, letters)) labels.addIsland(island, outline, 10);
  });
  // Each island gets as many labels as suit its size, so that its dots still show.
  const allowance = outlines.map(({ radius }) => (HAS_FEW_ITEMS ? Infinity : radius ** 2 / ROOM_PER_LABEL));
  for (const item of others) {
    if (labelled.length >= MOST_LABELS) break;
    const { island } = places[item];
    if (allowance[island] < 0.3 || !isInView(discs[item])) continue;
    const size = clamp(places[item].name.length / 12, 1, 2);
    allowance[island] -= label(item) ? size : 0.25; // Or minor items would fill the gaps that failures leave.
  }
  // Labels that have not changed stay, since one may be under a finger.
  const layer = element("div", { id: "labels", "aria-hidden": true }, labels.elements);
  const shown = document.getElementById("labels");
  if (!layer.isEqualNode(shown)) shown.replaceWith(layer);
  return labelled;
}
