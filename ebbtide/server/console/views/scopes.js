import { go } from "../address.js";
import { call, session } from "../api.js";
import { act, h } from "../dom.js";
import { paged } from "../paging.js";
import { badge, content, heading, latest } from "../parts.js";

function row(name) {
  const open = async () => go("memories", (await call("locate", { scope: name })).scope_id);
  const current = name === session.scope?.name && badge("open now", "good");
  const attributes = { type: "button", "data-key": name, onclick: act(open) };
  return h("li", h("button.row", attributes, h("span.grow", content(name)), current));
}

export default async function scopes({ place }) {
  const results = h("div");
  const fill = latest(results);
  const input = h("input", {
    type: "search",
    "aria-label": "Name starts with",
    placeholder: "Name starts with…",
    autocomplete: "off",
    value: place.prefix,
  });

  function load() {
    const prefix = (place.prefix = input.value.trim() || null);
    const nothing = prefix
      ? "No scope that this token opens starts so."
      : "No scope that this token opens has been written to.";
    return fill(paged({ load: (page) => call("scopes", { prefix, ...page }), row, seen: place, nothing }));
  }

  function submit(event) {
    event.preventDefault();
    load();
  }

  await load();
  return [
    heading("Scopes", "Each is one user's, project's or agent's memory."),
    h("form.search", { role: "search", onsubmit: submit }, input, h("button", "Filter")),
    results,
  ];
}
