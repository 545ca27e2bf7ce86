// Draws the map's discs and links on a canvas.

const frame = document.getElementById("map");
const canvas = frame.querySelector("canvas");
const pen = canvas.getContext("2d");

const ARRIVING = "#586273";
const LEAVING = "#00639b";
const TOOLS_HEIGHT = 40;
const MOST_ZOOM = 40;
const HAS_FEW_ITEMS = places.length <= 40;

// The point of the map that is in the middle of the frame, and the zoom: 1 shows all of it.
const view = { x: data.map.width / 2, y: data.map.height / 2, zoom: 1, width: 0, height: 0 };

// A tall window shows the wide map on its side.
const isTurned = () => innerHeight > innerWidth;

function pixelsPerUnit() {
  const room = [view.width, view.height - TOOLS_HEIGHT];
  const [across, down] = isTurned() ? room.reverse() : room;
  return view.zoom * Math.min(across / data.map.width, down / data.map.height);
}

function onScreen(disc) {
  const scale = pixelsPerUnit();
  const offset = [(disc.x - view.x) * scale, (disc.y - view.y) * scale];
  const [x, y] = isTurned() ? offset.reverse() : offset;
  return {
    x: x + view.width / 2,
    y: y + (view.height - TOOLS_HEIGHT) / 2 + 6,
    radius: Math.max(disc.radius * scale, 0.7),
  };
}

function isInView({ x, y }, margin = 0) {
  return x > -margin && y > -margin && x < view.width + margin && y < view.height + margin;
}

// A frame that a notebook has hidden has no size.
function measureFrame() {
  view.width = Math.max(frame.clientWidth, 200);
  view.height = Math.max(frame.clientHeight, 200);
}

let drawingIsDue = false;

function redraw() {
  if (drawingIsDue) return;
  drawingIsDue = true;
  requestAnimationFrame(() => {
    drawingIsDue = false;
    drawMap();
  });
}

function drawMap() {
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineCap = "round";

  const discs = places.map(onScreen);
  const outlines = islands.map(onScreen);
  const lit = litItems();
  drawLinks(data.map.bridges, outlines, () => "#e4e7ec", 1, 16);
  drawIslands(outlines);
  const labelled = placeLabels(discs, outlines, lit);
  const isCrowded = places.length / view.zoom ** 2 > 500;
  if (!isCrowded && state.item === null) {
    pen.globalAlpha = lit ? 0.25 : 0.4;
    drawLinks(data.map.links, discs, (link) => colourOfItem(link.one), 0.5, HAS_FEW_ITEMS ? 5 : 2);
  }
  pen.globalAlpha = lit ? 0.22 : isCrowded ? 0.55 : 0.75;
  discs.forEach((disc, item) => {
    if (isInView(disc, disc.radius)) fill(disc, colourOfItem(item));
  });
  pen.globalAlpha = 1;
  if (state.item !== null) drawFlows(discs);
  for (const item of lit ?? labelled) fill(discs[item], colourOfItem(item));
  if (state.item !== null) drawRing(discs[state.item]);
}

// The items that stand out, from the most important; or null if all are alike.
function litItems() {
  if (state.item !== null) {
    const flows = [...flowsOf(data.departures, state.item), ...flowsOf(data.arrivals, state.item)];
    flows.sort((one, other) => other.count - one.count);
    return [...new Set([state.item, ...flows.map((flow) => flow.item)])].filter(isOnMap);
  }
  if (state.group === null) return null;
  return MAPPED.filter((item) => state.colouring.groupsOf(item).includes(state.group));
}

function fill({ x, y, radius }, colour) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fillStyle = colour;
  pen.fill();
}

function drawRing(disc) {
  const radius = Math.max(disc.radius, 4);
  fill({ ...disc, radius: radius + 4 }, "#1d2430");
  fill({ ...disc, radius: radius + 2 }, "#fff");
  fill({ ...disc, radius }, colourOfItem(state.item));
}

const islandColour = (island) => (state.colouring === BY_COMMUNITY ? colourOf(island) : data.grey);

function drawIslands(outlines) {
  outlines.forEach((outline, island) => {
    fill(outline, "#fff");
    fill(outline, `${islandColour(island)}14`);
    pen.lineWidth = 1;
    pen.strokeStyle = `${islandColour(island)}50`;
    pen.stroke();
  });
}

function drawLinks(links, ends, colour, thinnest, thickest) {
  const most = links.reduce((found, link) => Math.max(found, link.transitions), 0);
  for (const link of links) {
    pen.beginPath();
    pen.moveTo(ends[link.one].x, ends[link.one].y);
    pen.lineTo(ends[link.other].x, ends[link.other].y);
    pen.lineWidth = Math.max(thinnest, (thickest * link.transitions) / most);
    pen.strokeStyle = colour(link);
    pen.stroke();
  }
}

function drawFlows(discs) {
  const arrivals = data.directed ? flowsOf(data.arrivals, state.item) : [];
  const departures = flowsOf(data.departures, state.item);
  const most = Math.max(...[...arrivals, ...departures].map((flow) => flow.count));
  const widthOf = (flow) => 0.8 + (3.2 * flow.count) / most;
  for (const flow of arrivals.filter((flow) => isOnMap(flow.item))) {
    drawArrow(discs[flow.item], discs[state.item], widthOf(flow), `${ARRIVING}80`);
  }
  for (const flow of departures.filter((flow) => isOnMap(flow.item))) {
    drawArrow(discs[state.item], discs[flow.item], widthOf(flow), `${LEAVING}d0`);
  }
}

// It bends to one side, so that the two directions between a pair lie apart.
function drawArrow(from, to, width, colour) {
  const bendX = (from.x + to.x) / 2 + (to.y - from.y) * 0.18;
  const bendY = (from.y + to.y) / 2 - (to.x - from.x) * 0.18;
  const angle = Math.atan2(to.y - bendY, to.x - bendX);
  const before = (distance, turn = 0) => [
    to.x - (to.radius + 2) * Math.cos(angle) - distance * Math.cos(angle + turn),
    to.y - (to.radius + 2) * Math.sin(angle) - distance * Math.sin(angle + turn),
  ];
  const head = data.directed ? 5 + 1.5 * width : 0;
  pen.strokeStyle = colour;
  pen.fillStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.quadraticCurveTo(bendX, bendY, ...before(head));
  pen.stroke();
  pen.beginPath();
  pen.moveTo(...before(0));
  pen.lineTo(...before(head, 0.45));
  pen.lineTo(...before(head, -0.45));
  pen.fill();
}
