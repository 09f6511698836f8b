import { address } from "../address.js";
import { inScope, may } from "../api.js";
import { h } from "../dom.js";
import { paged } from "../paging.js";
import { button, empty, heading, latest, memoryList, memoryRow } from "../parts.js";
import * as words from "../words.js";
import { chooseRetraction, previewRetraction } from "./retract.js";

const TIERS = {
  hot: "Competes for context on every recall",
  warm: "Searched when hot has no answer",
  cold: "Archived, and read only on request",
};
const RESULTS = 30;

const warnings = (found) =>
  found.unavailable.map((service) => h("p.error", `${service} is not answering, so some may be missing.`));

async function search(query) {
  // `find` also sees what is closed or forgotten, and counts as no use. An agent's token may not call it.
  const found = await (may("reviewer")
    ? inScope("find", { query, k: RESULTS })
    : inScope("recall", { query, k: RESULTS, depth: "cold" }));
  return [
    warnings(found),
    found.hits.length
      ? [h("h2.over", "Best matches, from every tier"), memoryList(found.hits)]
      : empty("Nothing matches."),
  ];
}

async function candidates(query) {
  const found = await inScope("find", { query, widen: true });
  return [
    warnings(found),
    found.hits.length
      ? [h("h2.over", "Candidates for the topic. Some will be unrelated"), memoryList(found.hits)]
      : empty("Nothing seems to be about that."),
  ];
}

export default async function memories({ id, tab, place }) {
  const tier = Object.hasOwn(TIERS, tab) ? tab : "hot";
  const results = h("div");
  const fill = latest(results);
  const input = h("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search by meaning or by word",
    autocomplete: "off",
    value: place.query,
  });
  const widen = h("input", {
    type: "checkbox",
    checked: place.widen,
    onchange: () => input.value.trim() && load(),
  });
  const tiers = h("nav.tiers", { "aria-label": "Tiers" });

  function load() {
    const query = input.value.trim();
    Object.assign(place, { query, widen: widen.checked });
    tiers.hidden = Boolean(query);
    if (query) return fill(widen.checked ? candidates(query) : search(query));
    const list = (page) => inScope("list", { tier, ...page });
    return fill(paged({ load: list, row: memoryRow, seen: place, nothing: `No memory is ${tier}.` }));
  }

  function submit(event) {
    event.preventDefault();
    load();
  }

  input.addEventListener("input", () => input.value || load());
  const [counts] = await Promise.all([inScope("count"), load()]);
  for (const [name, meaning] of Object.entries(TIERS)) {
    const attributes = {
      href: address("memories", id, name),
      "data-tone": name,
      "aria-current": name === tier && "true",
    };
    tiers.append(
      h(
        "a",
        attributes,
        h("b", words.capital(name)),
        h("strong", words.number(counts[name])),
        h("small", meaning),
      ),
    );
  }
  return [
    heading(
      "Memories",
      `${words.memories(counts.hot + counts.warm + counts.cold)}, in order of writing.`,
      may("operator") && button("Retract what matches…", chooseRetraction, ".danger"),
      may("operator") && button("Retract the whole scope…", () => previewRetraction(null), ".danger"),
    ),
    h(
      "form.search",
      { role: "search", onsubmit: submit },
      input,
      may("reviewer") && h("label", widen, "Whole topic"),
      h("button", "Search"),
    ),
    tiers,
    results,
  ];
}
