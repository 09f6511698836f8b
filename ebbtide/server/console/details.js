// The `detail` of an event or a proposal. A memory that it names is shown by its text, as a link.

import { address, isId } from "./address.js";
import { inScope } from "./api.js";
import { h } from "./dom.js";
import { content, retractionLink, time } from "./parts.js";
import * as words from "./words.js";

const LISTED = 10;
const MENTION_CHARS = 160;
const IDS_A_CALL = 500;

/** The memories that these details name, by id. */
export async function mentioned(details) {
  const values = details.flatMap(Object.values).flatMap((value) => [value].flat().slice(0, LISTED));
  const ids = [...new Set(values.filter(isId))];
  const nodes = new Map();
  while (ids.length) {
    const answer = await inScope("nodes", { ids: ids.splice(0, IDS_A_CALL) });
    for (const node of answer.nodes) nodes.set(node.id, node);
  }
  return nodes;
}

export function mention(id, nodes) {
  const node = nodes.get(id);
  const absent = node ? `A memory that is ${words.existence(node.existence)}` : "A memory outside this scope";
  const text = node?.text ? content(node.text, MENTION_CHARS) : h("i", absent);
  return h("a", { href: address("memory", id) }, text);
}

function shown(name, value, nodes) {
  if (Array.isArray(value)) {
    return h(
      "ul",
      value.slice(0, LISTED).map((each) => h("li", shown(name, each, nodes))),
      value.length > LISTED && h("li", `and ${words.number(value.length - LISTED)} more`),
    );
  }
  // A proposed text is the user's, even where it looks like an id or a date.
  if (name === "text") return content(String(value));
  if (isId(value)) return name === "retraction" ? retractionLink(value) : mention(value, nodes);
  if (/^\d{4}-\d\d-\d\d[T ]/.test(value)) return time(value, words.day);
  if (typeof value === "number") return String(Number(value.toFixed(3)));
  return content(typeof value === "object" ? JSON.stringify(value) : String(value));
}

export function detailList(detail, nodes) {
  const entries = Object.entries(detail)
    .filter(([name, value]) => name !== "proposal" && value !== null && value.length !== 0)
    .map(([name, value]) => h("div", h("dt", words.spaced(name)), h("dd", shown(name, value, nodes))));
  return entries.length > 0 && h("dl.details", entries);
}
