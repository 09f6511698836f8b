// Pieces that several pages share.

import { address } from "./address.js";
import { may } from "./api.js";
import { act, h, put } from "./dom.js";
import * as words from "./words.js";

const SHOWN_CHARS = 600;

export const badge = (label, tone = label) => h("span.badge", { "data-tone": tone }, words.spaced(label));
export const empty = (message) => h("p.empty", message);
export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const button = (label, action, style = "") =>
  h(`button${style}`, { type: "button", onclick: act(action) }, label);
export const time = (at, format = words.fromNow) =>
  h("time", { datetime: at, title: words.moment(at) }, format(at));
export const retractionLink = (id) =>
  may("operator")
    ? h("a.id", { href: address("retraction", id), title: id }, id.slice(0, 8))
    : h("code", { title: id }, id.slice(0, 8));

/** A piece of a long turn, which is indexed by itself. */
export const isPassage = ({ strategy }) => Boolean(strategy?.startsWith("ebbtide.passage@"));

/** Users' text, set apart so that a right-to-left mark in it cannot reorder the page around it. */
export const content = (text, chars = SHOWN_CHARS) => h("bdi.content", words.cut(text, chars));

export function heading(title, lead, ...actions) {
  return h("header.heading", h("div", h("h1", title), lead && h("p.lead", lead)), h("div.actions", actions));
}

export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value != null && value !== false);
  return h(
    "dl.facts",
    given.map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

export const isForgotten = (memory) =>
  Boolean(memory.deleted_at || (memory.expires_at && new Date(memory.expires_at) <= Date.now()));

/** Whatever sets it apart from an ordinary, current memory. */
export const flags = (memory) => [
  isForgotten(memory) && badge("forgotten", "warn"),
  memory.status !== "active" && badge(memory.status, "muted"),
  memory.pinned && badge("pinned", "good"),
  ["outdated", "contested", "stale", "awaiting_approval"].map((flag) => memory[flag] && badge(flag, "warn")),
];

export const states = (memory) => [
  badge(memory.kind, "kind"),
  !isForgotten(memory) && badge(memory.tier),
  flags(memory),
];

export function memoryRow(memory) {
  return h(
    "li",
    h(
      "a.row",
      { href: address("memory", memory.id), "data-status": memory.status },
      h(
        "span.grow",
        content(memory.text),
        h("span.meta", states(memory), memory.key && h("code", memory.key)),
        memory.reason && h("span.meta", words.capital(memory.reason)),
      ),
      h(
        "span.aside",
        time(memory.valid_from, words.day),
        h("span", `confidence ${words.percent(memory.confidence)}`),
      ),
    ),
  );
}

export const memoryList = (memories) => h("ul.rows", memories.map(memoryRow));

/** Fills `target` with what the latest call gave, even if an earlier one answers after it. */
export function latest(target) {
  let calls = 0;
  return async (pending) => {
    const mine = ++calls;
    const result = await pending.catch((error) => h("p.error", { role: "alert" }, error.message));
    if (mine === calls) put(target, result);
  };
}
