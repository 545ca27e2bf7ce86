// Joins the parts. The address says what is shown, so links, a reload and the back button all work.

// An address that is typed by hand may name an item as it is shown. Ids come last, and so win.
const itemOfText = new Map([data.names, data.ids].flatMap((texts) => MAPPED.map((item) => [texts[item], item])));
const pageTitle = document.title;
const colouringChoice = document.querySelector("#colouring select");

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  state.item = itemOfText.get(asked.get("item")) ?? null;
  state.colouring = asked.get("colour") === "category" && data.categories.length ? BY_CATEGORY : BY_COMMUNITY;
  const group = Number.parseInt(asked.get("group"));
  state.group = state.item === null && state.colouring.groups[group] ? group : null;
  recordWalk();

  colouringChoice.value = state.colouring.name;
  document.title = state.item === null ? pageTitle : `${nameOf(state.item)} · ${pageTitle}`;
  document.body.classList.toggle("item-open", state.item !== null);
  if (state.item === null) showOverview(asked.get("item"));
  else showItem(state.item);
  document.querySelectorAll("main :is(ol, ul)").forEach(makeOneTabStop);
  measureFrame();
  showPicked();
}

// Each entry of the history keeps the walk that led to it. It holds ids, since the page may be made anew.
function recordWalk() {
  const seenAt = state.walk.indexOf(state.item);
  const before = seenAt < 0 ? state.walk : state.walk.slice(0, seenAt);
  const recorded = history.state?.map((id) => itemOfText.get(id)).filter(isOnMap);
  state.walk = state.item === null ? [] : (recorded ?? [...before, state.item]);
  history.replaceState(state.walk.map((item) => data.ids[item]), "");
}

// What changed is at the top of the page, and the link that had the focus is gone.
history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  followAddress();
  scrollTo(0, 0);
  if (document.activeElement === colouringChoice) return;
  if (state.item !== null) side.querySelector("h2").focus();
  else (side.querySelector("[aria-current]") ?? side.querySelector("h2")).focus({ preventScroll: true });
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault(); // In a notebook's frame, a plain link would lead to the notebook's own address.
  if (!isSecondClick(event)) location.hash = link.getAttribute("href");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented) goTo({});
});

colouringChoice.parentElement.hidden = data.categories.length === 0;
colouringChoice.addEventListener("change", () => goTo({ item: state.item, colour: colouringChoice.value }));
document.querySelector("main").addEventListener("keydown", moveWithinList);
lists.addEventListener("pointerover", markSamePicks);
lists.addEventListener("focusin", markSamePicks);
steerMap();
offerSearch();
followAddress();
