// The page's data, and the small helpers that all parts use. `report/explorer_page.py` describes the fields.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

const data = await unpack(document.getElementById("data").textContent);
const { places, islands } = data.map;

const MAPPED = [...places.keys()];

const isOnMap = (item) => item < places.length;
const nameOf = (item) => data.names[item];
const colourOf = (group) => data.colours[group] ?? data.grey;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 2 });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${Math.round(100 * share)}%`;
}

// A long title loses its end. Paths and URLs differ at their ends, so a long id loses its middle.
function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  if (text.includes(" ")) return `${letters.slice(0, most - 1).join("").trim()}…`;
  const start = Math.floor(most / 2);
  return `${letters.slice(0, start).join("")}…${letters.slice(start + 1 - most).join("")}`;
}

// Users' text enters the page only through here, as text nodes and never as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter((child) => child !== null));
  return made;
}

// The two ways to colour items. An item takes the colour of its first group.
const BY_COMMUNITY = { name: "community", title: "Communities", groups: islands, groupsOf: (item) => [places[item].island] };
const BY_CATEGORY = { name: "category", title: "Categories", groups: data.categories, groupsOf: (item) => data.item_categories[item] };

// What the page shows: the open item or the group that is picked out, and the items opened so far.
// Only `followAddress` changes it.
const state = { item: null, group: null, colouring: BY_COMMUNITY, walk: [] };

function addressOf({ item = null, group = null, colour = state.colouring.name }) {
  const address = new URLSearchParams();
  if (item !== null) address.set("item", data.ids[item]);
  if (colour !== BY_COMMUNITY.name) address.set("colour", colour);
  if (group !== null) address.set("group", group);
  return `#${address}`;
}

function goTo(shown) {
  location.hash = addressOf(shown);
}

// By the second click of a double click, something else lies under the pointer.
const isSecondClick = (event) => event.detail > 1;

const colourOfItem = (item) => (isOnMap(item) ? colourOf(state.colouring.groupsOf(item)[0]) : "transparent");

// Where an item's readers come from (`data.arrivals`) or go (`data.departures`).
function flowsOf(flows, item) {
  const found = [];
  for (let flow = flows.starts[item]; flow < flows.starts[item + 1]; flow++) {
    found.push({ item: flows.items[flow], count: flows.counts[flow] });
  }
  return found.sort((one, other) => other.count - one.count);
}
