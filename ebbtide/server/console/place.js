// Where the reader was on each page of the tab's history, and what they typed there. It is kept in memory
// alone, since browsers write `history.state` to disk. It holds no memory's text: a page is always read anew.

const MAX_PLACES = 100;

const places = new Map();
let drawn = null;

/** Notes that were typed and not yet sent, by proposal. They outlast the page. */
export const notes = new Map();

history.scrollRestoration = "manual";

/** An object in which a page keeps whatever it needs to look the same again. */
export function currentPlace() {
  if (!places.has(history.state)) {
    history.replaceState(Math.random(), "");
    places.set(history.state, {});
    if (places.size > MAX_PLACES) places.delete(places.keys().next().value);
  }
  return places.get(history.state);
}

export function forgetPlaces() {
  places.clear();
  notes.clear();
  drawn = null;
}

const FOCUSABLE = "main a[href], main [data-key]";
const keyOf = (element) => element.dataset.key ?? element.getAttribute("href");
const alike = (key) => [...document.querySelectorAll(FOCUSABLE)].filter((each) => keyOf(each) === key);

/** Calls `draw` to replace the page, and puts the scroll and the focus where they were on `place`. */
export function turnTo(place, draw) {
  if (drawn) {
    const active = document.activeElement;
    drawn.scroll = scrollY;
    drawn.focus = active.matches(FOCUSABLE) && { key: keyOf(active), nth: alike(keyOf(active)).indexOf(active) };
  }
  draw();
  drawn = place;
  const main = document.querySelector("main");
  const subject = main.querySelector("[data-reveal]");
  const focused = place.focus && alike(place.focus.key)[place.focus.nth];
  // A new page opens at its subject if that takes the focus. Any other is only centred in its own box.
  const start = subject?.matches("[tabindex]") ? subject : main;
  (focused || subject)?.scrollIntoView({ block: "center", inline: "center" });
  if (place.scroll !== undefined || start === main) scrollTo(0, place.scroll ?? 0);
  (focused || start).focus({ preventScroll: true });
}
