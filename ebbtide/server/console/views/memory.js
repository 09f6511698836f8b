import { inScope, may, refresh } from "../api.js";
import { h, notify } from "../dom.js";
import { badge, button, card, content, facts, idLink, states, time } from "../parts.js";
import * as words from "../words.js";
import { graph } from "./graph.js";
import { previewRetraction } from "./retract.js";

const NODES_A_SIDE = 40;
const LONG_TEXT_CHARS = 240;
const ID = /^[0-9a-f]{8}-[0-9a-f-]{27}$/;
const GONE = {
  held: "Hidden by a retraction that is under way",
  erased: "Erased. Only this record of it remains",
};

function actions({ id, existence, memory }) {
  const change = (label, verb, done, extra = {}) =>
    button(label, async () => {
      const after = await inScope(verb, { id, ...extra });
      notify(after.awaiting_approval ? "It is a constraint, so the change waits under Review." : done);
      refresh();
    });
  const live = existence === "live" && memory;
  return [
    live &&
      memory.status === "active" && [
        change("Confirm", "feedback", "Confirmed.", { outcome: "confirmed" }),
        change("No longer true", "close", "Closed."),
      ],
    live && memory.status !== "active" && may("reviewer") && change("Reopen", "reopen", "Reopened."),
    live && change("Forget", "forget", "Forgotten. It can still be restored."),
    existence === "deleted" && may("reviewer") && change("Restore", "restore", "Restored."),
    existence !== "held" && may("operator") && button("Retract…", () => previewRetraction(id), ".danger"),
  ];
}

function detailValue(name, value) {
  if (Array.isArray(value)) return value.slice(0, 8).map((each) => [detailValue(name, each), " "]);
  if (ID.test(value)) return idLink(value, name === "retraction" ? name : "memory");
  if (/^\d{4}-\d\d-\d\d[T ]/.test(value)) return time(value, words.day);
  if (typeof value === "number") return String(Number(value.toFixed(3)));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function step(event) {
  const details = Object.entries(event.detail)
    .filter(([name, value]) => name !== "proposal" && value !== null && value.length !== 0)
    .map(([name, value]) => h("span", `${words.spaced(name)} `, detailValue(name, value)));
  return h(
    "li",
    h(
      "div.line",
      h(
        "span",
        h("b", words.capital(words.spaced(event.action))),
        event.reason !== event.action && `: ${words.reason(event.reason)}`,
      ),
      time(event.at),
    ),
    details.length > 0 && h("div.meta", details),
  );
}

function version(memory, id) {
  return h(
    "li",
    { "data-status": memory.status },
    memory.id === id
      ? h("b", content(memory.text))
      : h("a", { href: `#/memory/${memory.id}` }, content(memory.text)),
    h(
      "div.meta",
      `${words.day(memory.valid_from)} to ${memory.valid_to ? words.day(memory.valid_to) : "now"}`,
    ),
  );
}

function details({ id, memory, recalls }) {
  const meter = (share) => [h("meter", { value: share, "aria-hidden": "true" }), words.percent(share)];
  const known = memory && {
    Confidence: meter(memory.confidence),
    Importance: meter(memory.importance),
    "True since": time(memory.valid_from, words.day),
    "True until": memory.valid_to && time(memory.valid_to, words.day),
    "Replaced by": memory.superseded_by && idLink(memory.superseded_by),
    Expires: memory.expires_at && time(memory.expires_at),
    Feedback: memory.helped + memory.misled > 0 && `helped ${memory.helped}, misled ${memory.misled}`,
    Key: memory.key && content(memory.key),
    Session: memory.session && content(memory.session),
    Environment: memory.environment && content(memory.environment),
    Strategy: memory.strategy,
    Metadata: Object.keys(memory.metadata).length > 0 && h("pre", JSON.stringify(memory.metadata, null, 2)),
  };
  return facts({ ...known, Recalled: words.counted(recalls, "time"), Id: h("code", id) });
}

export default async function memoryPage(id) {
  const [why, lineage, versions] = await Promise.all([
    inScope("why", { id }),
    inScope("lineage", { id, limit: NODES_A_SIDE }),
    inScope("history", { id, limit: 500 }),
  ]);
  const { memory } = why;
  const title = memory
    ? h("h1.text", { "data-long": memory.text.length > LONG_TEXT_CHARS }, h("bdi", memory.text))
    : h("h1.text.gone", GONE[why.existence]);
  return [
    h(
      "header.subject",
      title,
      h(
        "div.line",
        h("div.meta", memory ? states(memory) : [badge(why.kind, "kind"), badge(why.existence, "bad")]),
        h("div.actions", actions(why)),
      ),
    ),
    card("Lineage", graph(lineage)),
    h(
      "div.columns",
      h(
        "div",
        card("Why it is as it is", h("ol.timeline", why.events.map(step))),
        versions.items.length > 1 &&
          card(
            "What was true when",
            h(
              "ol.timeline",
              versions.items.map((each) => version(each, why.id)),
            ),
          ),
      ),
      card("Details", details(why)),
    ),
  ];
}
