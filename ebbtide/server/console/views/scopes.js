import { call, chooseScope, go, session } from "../api.js";
import { h } from "../dom.js";
import { badge, content, heading, latest, paged } from "../parts.js";

function row(name) {
  function open() {
    chooseScope(name);
    go("memories");
  }
  const current = name === session.scope && badge("open now", "good");
  return h("li", h("button.row", { type: "button", onclick: open }, h("span.grow", content(name)), current));
}

export default async function scopes() {
  const results = h("div");
  const fill = latest(results);
  const input = h("input", {
    type: "search",
    "aria-label": "Name starts with",
    placeholder: "Name starts with…",
  });

  function load() {
    const prefix = input.value.trim() || null;
    const nothing = prefix
      ? "No scope that this token opens starts so."
      : "No scope that this token opens has been written to.";
    return fill(paged((page) => call("scopes", { prefix, ...page }), row, nothing));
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
