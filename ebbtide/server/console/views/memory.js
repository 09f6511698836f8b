import { address, refresh } from "../address.js";
import { inScope, may } from "../api.js";
import { detailList, mention, mentioned } from "../details.js";
import { h, notify } from "../dom.js";
import { badge, button, card, content, facts, states, time } from "../parts.js";
import * as words from "../words.js";
import { graph } from "./graph.js";
import { previewRetraction } from "./retract.js";

const NODES_A_SIDE = 40;
const LONG_TEXT_CHARS = 240;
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

function step(event, nodes) {
  return h(
    "li",
    h(
      "div.line",
      h(
        "span",
        h("b", words.capital(words.action(event.action))),
        event.reason !== event.action && `: ${words.reason(event.reason)}`,
      ),
      time(event.at, words.minute),
    ),
    detailList(event.detail, nodes),
  );
}

function version(memory, id) {
  return h(
    "li",
    { "data-status": memory.status },
    memory.id === id
      ? h("b", content(memory.text))
      : h("a", { href: address("memory", memory.id) }, content(memory.text)),
    h(
      "div.meta",
      `${words.day(memory.valid_from)} to ${memory.valid_to ? words.day(memory.valid_to) : "now"}`,
    ),
  );
}

function details({ id, memory, recalls }, nodes) {
  const meter = (share) => [h("meter", { value: share, "aria-hidden": "true" }), words.percent(share)];
  const known = memory && {
    Confidence: meter(memory.confidence),
    Importance: meter(memory.importance),
    "True since": time(memory.valid_from, words.day),
    "True until": memory.valid_to && time(memory.valid_to, words.day),
    "Replaced by": memory.superseded_by && mention(memory.superseded_by, nodes),
    "Outdated by": memory.outdated_by && mention(memory.outdated_by, nodes),
    Expires: memory.expires_at && time(memory.expires_at),
    Feedback: memory.helped + memory.misled > 0 && `helped ${memory.helped}, misled ${memory.misled}`,
    Key: memory.key && content(memory.key),
    Speaker: memory.speaker && content(memory.speaker),
    Session: memory.session && content(memory.session),
    Environment: memory.environment && content(memory.environment),
    Strategy: memory.strategy,
    Metadata: Object.keys(memory.metadata).length > 0 && h("pre", JSON.stringify(memory.metadata, null, 2)),
  };
  return facts({ ...known, Recalled: words.counted(recalls, "time"), Id: h("code", id) });
}

export default async function memoryPage({ id, turnId }) {
  const [why, lineage, versions] = await Promise.all([
    inScope("why", { id }),
    inScope("lineage", { id, limit: NODES_A_SIDE }),
    inScope("history", { id, limit: 500 }),
  ]);
  const { memory } = why;
  const successors = { replaced: memory?.superseded_by, outdated: memory?.outdated_by };
  const nodes = await mentioned([successors, ...why.events.map((event) => event.detail)]);
  const steps = why.events.map((event) => step(event, nodes));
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
        h(
          "div.actions",
          turnId && h("a.button", { href: address("conversation", turnId) }, "Show in the conversation"),
          actions(why),
        ),
      ),
    ),
    card("Lineage", graph(lineage)),
    h(
      "div.columns",
      h(
        "div",
        card("Why it is as it is", h("ol.timeline", steps)),
        versions.items.length > 1 &&
          card(
            "What was true when",
            h(
              "ol.timeline",
              versions.items.map((each) => version(each, why.id)),
            ),
          ),
      ),
      card("Details", details(why, nodes)),
    ),
  ];
}
