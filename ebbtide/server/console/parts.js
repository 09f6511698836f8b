// Pieces that several pages share.

import { act, h, put } from "./dom.js";
import * as words from "./words.js";

const PAGE = 50;
const SHOWN_CHARS = 600;

export const badge = (label, tone = label) => h("span.badge", { "data-tone": tone }, words.spaced(label));
export const empty = (message) => h("p.empty", message);
export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const button = (label, action, style = "") =>
  h(`button${style}`, { type: "button", onclick: act(action) }, label);
export const time = (at, format = words.fromNow) =>
  h("time", { datetime: at, title: words.moment(at) }, format(at));
export const idLink = (id, page = "memory") =>
  h("a.id", { href: `#/${page}/${id}`, title: id }, id.slice(0, 8));

/** Users' text, set apart so that a right-to-left mark in it cannot reorder the page around it. */
export const content = (text) =>
  h("bdi.content", text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}…` : text);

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

export function states(memory) {
  const gone = memory.deleted_at || (memory.expires_at && new Date(memory.expires_at) <= Date.now());
  return [
    badge(memory.kind, "kind"),
    gone ? badge("forgotten", "warn") : badge(memory.tier),
    memory.status !== "active" && badge(memory.status, "muted"),
    memory.pinned && badge("pinned", "good"),
    ["outdated", "contested", "stale", "awaiting_approval"].map((flag) => memory[flag] && badge(flag, "warn")),
  ];
}

export function memoryRow(memory) {
  return h(
    "li",
    h(
      "a.row",
      { href: `#/memory/${memory.id}`, "data-status": memory.status },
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

/** A list of what `load({ limit, after })` gives, with a button for each further page. */
export async function paged(load, row, nothing, list = h("ul.rows")) {
  const footer = h("div.more");
  async function extend(after) {
    const page = await load({ limit: PAGE, after });
    const rows = page.items.map(row);
    list.append(...rows);
    put(footer, page.next && button("Show more", () => extend(page.next)));
    if (after) rows[0]?.querySelector("a, button")?.focus();
  }
  await extend(null);
  return list.children.length ? h("div", list, footer) : empty(nothing);
}

/** Fills `target` with what the latest call gave, even if an earlier one answers after it. */
export function latest(target) {
  let calls = 0;
  return async (pending) => {
    const mine = ++calls;
    const result = await pending.catch((error) => h("p.error", { role: "alert" }, error.message));
    if (mine === calls) put(target, result);
  };
}
