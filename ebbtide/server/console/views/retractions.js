import { address } from "../address.js";
import { call, session } from "../api.js";
import { h } from "../dom.js";
import { paged } from "../paging.js";
import { badge, heading, time } from "../parts.js";
import * as words from "../words.js";

const TONES = { completed: "good", failed: "bad", undone: "muted" };

export const stateBadge = ({ state }) => badge(state, TONES[state] ?? "warn");

export const reach = ({ whole_scope, tally }) =>
  whole_scope ? `A whole scope: ${words.tally(tally)}` : words.capital(words.tally(tally));

function row(retraction) {
  return h(
    "li",
    h(
      "a.row",
      { href: address("retraction", retraction.id) },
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

export default async function retractions({ id, place }) {
  const open = session.scope;
  const scope = id && open ? open.name : null;
  const tab = (label, scopeId, current) =>
    h("a", { href: address("retractions", scopeId), "aria-current": current && "true" }, label);
  return [
    heading(
      "Retractions",
      "What was taken back, the newest first. Start one from a memory's page.",
      open &&
        h(
          "nav.tabs",
          { "aria-label": "Reach" },
          tab("This scope", open.id, scope !== null),
          tab("All scopes", null, scope === null),
        ),
    ),
    id && !open && h("p.error", "That scope is erased, or this token does not open it. These are of all scopes."),
    await paged({
      load: (page) => call("retractions", { scope, ...page }),
      row,
      seen: place,
      nothing: "Nothing has been retracted.",
    }),
  ];
}
