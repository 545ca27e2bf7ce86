// The text beside and under the map: the legend, an item's flows, and each engine's list with its reasons.

const side = document.getElementById("side");
const lists = document.getElementById("lists");

const note = (...children) => element("p", { class: "note" }, children);
const figure = (text) => element("span", { class: "figure" }, text);
const dotted = (colour, name) => element("span", { class: "dotted", style: `--dot: ${colour}` }, name);
const joined = (parts, joint) => parts.flatMap((part, position) => (position ? [joint, part] : [part]));

// A line may break between the words of an id or a path, as it does at a space.
const breakable = (name) => name.split(/(?<=[_/])/).map((word, position) => [position ? element("wbr", {}) : null, word]);
const nameText = (name) => element("bdi", {}, breakable(name));

// A link, if the page holds the item. Where room is short, it has the brief name of the map.
function itemLink(item, most = 70) {
  const name = nameText(shorten(most < 70 && isOnMap(item) ? places[item].name : nameOf(item), most));
  if (isOnMap(item)) return element("a", { href: addressOf({ item }), title: nameOf(item) }, name);
  return element("span", { class: "absent", title: `${nameOf(item)} is not on the map` }, name);
}

const dottedLink = (item, most) => dotted(colourOfItem(item), itemLink(item, most));

// On a narrow page, an item's heading goes above the map and the rest below.
function fillSide(heading, rest) {
  side.replaceChildren(element("div", { class: "heading" }, heading), element("div", {}, rest));
  side.scrollTop = 0;
}

function legendEntry(group, position) {
  const members = MAPPED.filter((item) => state.colouring.groupsOf(item).includes(position));
  const top = members.slice(0, 3).map((item) => shorten(places[item].name, 24));
  const link = element(
    "a",
    position === state.group ? { href: addressOf({}), "aria-current": true } : { href: addressOf({ group: position }) },
    element("span", { class: "row" }, dotted(colourOf(position), nameText(group.name)), figure(percent(group.view_share))),
    element("span", { class: "note" }, `${counted(group.items, "item")}: ${top.join(", ")}`),
  );
  return element("li", {}, link);
}

function showOverview(missing) {
  const { title, groups } = state.colouring;
  const entries = groups.slice(0, 60).map(legendEntry);
  const meaning = groups === islands ? "Items that readers move between more than chance would have it. " : "";
  const cut = groups.length > entries.length ? ` These are the ${entries.length} most viewed.` : "";
  const scrolled = side.querySelector(".legend") ? side.scrollTop : 0;
  fillSide(missing === null ? [] : element("p", { role: "alert", class: "walk absent" }, `“${missing}” is not on this map.`), [
    element("h2", { tabindex: -1 }, title),
    note(`${meaning}Beside each is its share of the views.${cut}`),
    element("ul", { class: "legend" }, entries),
  ]);
  side.scrollTop = scrolled;

  lists.replaceChildren(
    element("h2", {}, "Open an item to see what each engine recommends"),
    note(
      "Click it on the map, search for it, or start from the most viewed. A dot's area follows its views. ",
      "Lines, which a crowded map shows as you zoom in, are each item's strongest links",
      data.map.bridges.length ? ", and grey bands each community's. " : ". ",
      "Zoom with the buttons or with Ctrl and the wheel. On a touch screen, zoom and move with two fingers.",
    ),
    element("ul", { class: "starts" }, MAPPED.slice(0, 12).map((item) => element("li", {}, dottedLink(item, 40)))),
  );
}

function itemHeading(item) {
  const earlier = state.walk.slice(0, -1).slice(-3).map((step) => itemLink(step, 20));
  const steps = [element("a", { href: addressOf({}) }, "Map"), ...(state.walk.length > 4 ? ["…"] : []), ...earlier];
  const facts = [counted(data.views[item], "view"), counted(data.degrees[item], "neighbour")];
  if (data.hidden_ids[item]) facts.push(["id ", nameText(data.hidden_ids[item])]);
  return [
    element("nav", { class: "walk note", "aria-label": "Your walk" }, joined(steps, " › "), " ›"),
    element("h2", { tabindex: -1 }, breakable(shorten(nameOf(item), 200))),
    note(joined(facts, " · ")),
  ];
}

function categoryNote(item) {
  const names = data.item_categories[item].map((category) => nameText(data.categories[category].name));
  if (!names.length) return null;
  return note(names.length > 1 ? "Categories: " : "Category: ", joined(names.slice(0, 8), ", "), names.length > 8 ? ", …" : null);
}

function showItem(item) {
  fillSide(itemHeading(item), [
    note("Community: ", nameText(islands[places[item].island].name)),
    categoryNote(item),
    data.directed ? flowList("arrivals", "Readers come from", item, ARRIVING) : null,
    flowList("departures", data.directed ? "Readers go to" : "Linked with", item, LEAVING),
    data.directed ? null : note("This graph does not say which way readers went."),
  ]);
  lists.replaceChildren(
    element("h2", {}, "Recommended beside ", nameText(shorten(nameOf(item), 70))),
    element("div", { class: "engines" }, data.engines.map((engine) => engineList(engine, item))),
    places.length < data.map.nodes ? note("Items in italics are not on the map, so they cannot be opened.") : "",
  );
}

function flowList(direction, title, item, colour) {
  const flows = flowsOf(data[direction], item);
  const total = data[direction].totals[item];
  const rows = flows.map((flow) => {
    const style = `--bar: ${colour}22; --share: ${(100 * flow.count) / flows[0].count}%`;
    const amount = figure(`${number(flow.count)} · ${percent(flow.count / total)}`);
    return element("li", { class: "row", style }, dottedLink(flow.item), amount);
  });
  const heading = element("span", { style: `color: ${colour}` }, title);
  return [
    element("h3", { class: "row" }, heading, figure(counted(total, "transition"))),
    element("ol", { class: "flows", id: direction }, rows),
  ];
}

function engineList(engine, item) {
  const rows = [];
  for (let pick = engine.starts[item]; pick < engine.starts[item + 1]; pick++) {
    const target = engine.targets[pick];
    const score = engine.scores[pick]?.toLocaleString("en-US", { maximumSignificantDigits: 15 }) ?? "";
    const head = element("div", { class: "row" }, dottedLink(target), figure(score));
    rows.push(element("li", { "data-target": target }, head, reasons(engine, pick)));
  }
  const mitigation = engine.mitigation ? element("p", { class: "note mitigation" }, engine.mitigation) : null;
  return element(
    "div",
    { class: "engine" },
    element("div", {}, element("h3", {}, nameText(engine.name)), note(engine.description), mitigation),
    rows.length ? element("ol", {}, rows) : note("It recommends nothing here."),
  );
}

// First what the score rests on, and then what readers did.
function reasons(engine, pick) {
  const { basis, ...overlap } = engine.overlap;
  const [forward, backward, shared] = [overlap.forward[pick], overlap.backward[pick], overlap.shared[pick]];
  const target = engine.targets[pick];
  const moved = forward + backward > 0;
  const way = data.directed ? `to it, ${number(backward)} back` : "between them";
  const transitions = note(moved ? `${counted(forward, "transition")} ${way}` : "No direct transition");

  if (basis === "users") return [note(`${counted(shared, "user")} saw both`), transitions];
  if (basis === "trend") return [note("By its recent views"), transitions];
  if (basis === "popularity" && target < data.views.length) {
    return [note(`${counted(data.views[target], "view")}, ${counted(data.degrees[target], "neighbour")}`), transitions];
  }
  const found = overlap.carriers[pick].filter((carrier) => carrier >= 0);
  const carriers = found.map((carrier, rank) => {
    const share = basis === "neighbours" ? `\u00a0${percent(overlap.shares[pick][rank])}` : null;
    return [itemLink(carrier, 24), share];
  });
  const neighbours = note(`${counted(shared, "shared neighbour")}: `, joined(carriers, ", "), shared > carriers.length ? ", …" : null);
  if (basis === "neighbours") return [neighbours, transitions];
  return [transitions, shared && !moved ? neighbours : null];
}

// Pointing at a pick marks it in every list that has it.
function markSamePicks(event) {
  const target = event.target.closest("[data-target]")?.dataset.target;
  for (const row of lists.querySelectorAll("[data-target]")) {
    row.classList.toggle("same", row.dataset.target === target);
  }
}

// Tab goes from list to list, and the arrows move within one.
function makeOneTabStop(list) {
  const links = [...list.querySelectorAll("a")];
  for (const link of links.slice(1)) link.tabIndex = -1;
}

// Up and down go from row to row. Left and right also stop at the links in a row's reasons.
function moveWithinList(event) {
  const list = event.target.closest("ol, ul");
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!list || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const links = [...list.querySelectorAll("a")];
  if (step < 0) links.reverse();
  const onward = links.slice(links.indexOf(event.target) + 1);
  const byRow = event.key === "ArrowDown" || event.key === "ArrowUp";
  onward.find((link) => !byRow || !link.closest(".note"))?.focus();
}
