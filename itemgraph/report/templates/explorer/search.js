// The search box: items whose name holds the words, from the best match and then the most viewed.

const MOST_MATCHES = 10;
const PLAIN_LETTERS = { Æ: "AE", Œ: "OE", Ø: "O", Ł: "L", Đ: "D" }; // Unicode does not take these apart.

// A text without case and accents, and its words without punctuation.
function folded(original) {
  const unaccented = original.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase();
  const text = unaccented.replace(/[ÆŒØŁĐ]/g, (letter) => PLAIN_LETTERS[letter]).replaceAll("_", " ").trim();
  const words = text.replace(/['’]/g, "").match(/[\p{L}\p{N}]+/gu) ?? [];
  return { text, words, letters: words.join("") };
}

const searchable = MAPPED.map((item) => ({ name: folded(nameOf(item)), id: folded(data.hidden_ids[item] ?? "") }));

function matchesOf(query) {
  const { text, words } = folded(query);
  const hasSigns = /[^\p{L}\p{N}\s]/u.test(text);
  const everyWord = (test) => words.length > 0 && words.every(test);
  const bestFirst = [
    ({ name }) => name.text === text,
    ({ name }) => hasSigns && name.text.includes(text),
    ({ name }) => everyWord((word) => name.words.includes(word)),
    ({ id }, item) => id.text === text || data.ids[item] === query,
    ({ name }) => everyWord((word) => name.words.some((own) => own.startsWith(word))),
    ({ name }) => everyWord((word) => name.letters.includes(word)),
    ({ id }) => everyWord((word) => id.letters.includes(word)),
  ];
  if (!text) return [];
  return [...new Set(bestFirst.flatMap((test) => MAPPED.filter((item) => test(searchable[item], item))))];
}

function matchCount(found) {
  const among = places.length < data.map.nodes ? ` among the ${number(places.length)} most viewed items` : "";
  if (found === 0) return `No match${among}.`;
  return found > MOST_MATCHES ? `${MOST_MATCHES} of ${number(found)} matches. Type more to narrow them.` : "";
}

function offerSearch() {
  const box = document.getElementById("search");
  const menu = document.getElementById("menu");
  let matches = [];
  let active = 0;

  function showMenu(shown) {
    const options = matches.map((item, position) => {
      const attributes = { id: `match-${position}`, class: "row", role: "option", "aria-selected": position === active };
      const name = dotted(colourOfItem(item), nameText(shorten(nameOf(item), 70)));
      const option = element("li", attributes, name, figure(counted(data.views[item], "view")));
      option.addEventListener("click", () => choose(item));
      return option;
    });
    document.getElementById("matches").replaceChildren(...options);
    menu.hidden = !shown;
    box.setAttribute("aria-expanded", shown);
    box.setAttribute("aria-activedescendant", shown && options.length ? options[active].id : "");
  }

  function update() {
    const found = matchesOf(box.value.trim());
    document.getElementById("match-count").textContent = matchCount(found.length);
    matches = found.slice(0, MOST_MATCHES);
    active = 0;
    showMenu(box.value.trim() !== "");
  }

  function clear() {
    box.value = "";
    update();
  }

  function choose(item) {
    clear();
    goTo({ item });
  }

  box.addEventListener("input", update);
  box.addEventListener("focus", update);
  box.addEventListener("blur", () => showMenu(false));
  menu.addEventListener("mousedown", (event) => event.preventDefault()); // Or the box would blur first.
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape" && box.value) {
      event.preventDefault();
      clear();
    }
    if (!matches.length || event.isComposing) return;
    if (event.key === "Enter") choose(matches[active]);
    if (!step) return;
    event.preventDefault();
    active = (active + step + matches.length) % matches.length;
    showMenu(true);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box) return;
    event.preventDefault();
    box.focus();
  });
}
