// Lists that are read a page at a time.

import { h, put } from "./dom.js";
import { button, empty } from "./parts.js";

const PAGE = 50;
const MAX_PAGE = 500;

/**
 * Fills `list` from `load({ limit, after })`, and gives the element that offers the next page.
 * `seen.rows` is how many rows to begin with, and grows with the list. `upward` adds them at the top.
 */
export async function pager({ load, row, list, seen, label = "Show more", upward = false }) {
  const control = h("div.more");
  let next = null;

  async function extend(wanted) {
    const items = [];
    do {
      const page = await load({ limit: Math.min(wanted - items.length, MAX_PAGE), after: next });
      items.push(...page.items);
      next = page.next;
    } while (next && items.length < wanted);
    const rows = items.map(row);
    const edge = list.firstElementChild;
    const top = edge?.getBoundingClientRect().top;
    if (upward) list.prepend(...rows.toReversed());
    else list.append(...rows);
    put(control, next && button(label, more));
    if (upward && edge?.isConnected) scrollBy(0, edge.getBoundingClientRect().top - top);
    return rows;
  }

  async function more() {
    const rows = await extend(PAGE);
    seen.rows += PAGE;
    rows[0]?.querySelector("a, button")?.focus();
  }

  await extend((seen.rows ??= PAGE));
  return control;
}

/** A list with a button for each further page, or the words `nothing`. */
export async function paged({ nothing, list = h("ul.rows"), ...options }) {
  const control = await pager({ list, ...options });
  return list.children.length ? h("div", list, control) : empty(nothing);
}
