import { call, session } from "../api.js";
import { h } from "../dom.js";
import { badge, heading, paged, time } from "../parts.js";
import * as words from "../words.js";

const TONES = { completed: "good", failed: "bad", undone: "muted" };

export const stateBadge = ({ state }) => badge(state, TONES[state] ?? "warn");

export function reach({ whole_scope, target_count, descendant_count }) {
  if (whole_scope) return `A whole scope of ${words.memories(target_count)}`;
  return (
    words.memories(target_count) + (descendant_count ? ` and ${words.number(descendant_count)} derived` : "")
  );
}

function row(retraction) {
  return h(
    "li",
    h(
      "a.row",
      { href: `#/retraction/${retraction.id}` },
      h(
        "span.grow",
        reach(retraction),
        h(
          "span.meta",
          stateBadge(retraction),
          h("span", words.capital(words.reason(retraction.reason))),
          retraction.ref && h("code", retraction.ref),
        ),
      ),
      h("span.aside", time(retraction.created_at), h("code", retraction.id.slice(0, 8))),
    ),
  );
}

export default async function retractions(named) {
  const scope = named === "all" ? null : session.scope;
  const tabs = h(
    "nav.tabs",
    { "aria-label": "Reach" },
    h("a", { href: "#/retractions", "aria-current": scope !== null && "true" }, "This scope"),
    h("a", { href: "#/retractions/all", "aria-current": scope === null && "true" }, "All scopes"),
  );
  return [
    heading(
      "Retractions",
      "What was taken back, the newest first. Start one from a memory's page.",
      session.scope && tabs,
    ),
    await paged((page) => call("retractions", { scope, ...page }), row, "Nothing has been retracted."),
  ];
}
