// A session's turns around one of them, each beside the facts drawn from it and what replaced those.

import { address } from "../address.js";
import { inScope, may } from "../api.js";
import { h, put } from "../dom.js";
import { pager } from "../paging.js";
import { button, content, flags, heading, isForgotten, time } from "../parts.js";
import * as words from "../words.js";
import { retractSession } from "./retract.js";

const TURNS_BEFORE = 5;
const [FOLDED_CHARS, FOLDED_LINES] = [600, 8];
const [NAME_CHARS, FACT_CHARS] = [80, 200];

export const sessionName = ({ session }) => (session ? content(session, NAME_CHARS) : "Turns with no session");

const memoryLink = (memory) =>
  h("a", { href: address("memory", memory.id) }, content(memory.text, FACT_CHARS));

function speech({ id, text: raw }, unfolded) {
  const text = raw.replace(/^\s*\n/, "").trimEnd();
  const opening = text.slice(0, FOLDED_CHARS).split("\n").slice(0, FOLDED_LINES).join("\n");
  const paragraph = h("p.speech", opening);
  if (opening === text) return paragraph;
  const toggle = h("button.plain", { type: "button", "data-key": id, onclick: flip });

  function draw() {
    const whole = unfolded.has(id);
    put(paragraph, whole ? text : words.cut(text, opening.trimEnd().length));
    put(toggle, whole ? "Show less" : `Show all ${words.number(text.length)} characters`);
    toggle.setAttribute("aria-expanded", whole);
  }

  function flip() {
    const folding = unfolded.delete(id);
    if (!folding) unfolded.add(id);
    draw();
    if (folding) toggle.scrollIntoView({ block: "nearest" });
  }

  draw();
  return [paragraph, toggle];
}

function replacement(old, { memory, turn_id }) {
  const when = time(memory.valid_from, words.day);
  const said = turn_id ? h("a", { href: address("conversation", turn_id) }, "Said on ", when) : when;
  return h(
    "div.replacement",
    h("small", old.superseded_by ? "Replaced by" : "Outdated by"),
    memoryLink(memory),
    h("div.meta", said, flags(memory)),
  );
}

function fact({ memory, replaced_by }) {
  return h(
    "li.fact",
    { "data-current": memory.status === "active" && !memory.outdated && !isForgotten(memory) },
    h("div.stated", memoryLink(memory), flags(memory)),
    replaced_by && replacement(memory, replaced_by),
  );
}

function utterance({ id, existence, memory, replaced_by, facts }, unfolded) {
  const details = h("a", { href: address("memory", id) }, "Details");
  if (!memory) return h("div.meta", h("i", `A turn that is ${words.existence(existence)}`), details);
  const shownWithAFact = facts.some((each) => each.replaced_by?.memory.id === replaced_by?.memory.id);
  return [
    h(
      "div.meta",
      memory.speaker && h("b.speaker", content(memory.speaker, NAME_CHARS)),
      memory.role === "assistant" && memory.speaker !== memory.role && h("span", "assistant"),
      h("a.when", { href: address("conversation", id) }, time(memory.valid_from, words.minute)),
      flags(memory),
      details,
    ),
    speech(memory, unfolded),
    replaced_by && !shownWithAFact && replacement(memory, replaced_by),
  ];
}

function turnRow(turn, current, unfolded) {
  return h(
    "li.turn",
    { "data-role": turn.memory?.role, "data-gone": !turn.memory, "aria-current": current && "true" },
    h("div.said", { "data-reveal": current, tabindex: current && -1 }, utterance(turn, unfolded)),
    turn.facts.length > 0 &&
      h(
        "ul.drawn",
        { "aria-label": "Facts drawn from this turn" },
        turn.facts.map(fact),
        turn.more_facts && h("li", h("a", { href: address("memory", turn.id) }, "More are in its lineage")),
      ),
  );
}

export default async function conversation({ id, turnId, place }) {
  place.earlier ??= { rows: TURNS_BEFORE };
  place.unfolded ??= new Set();
  const list = h("ol.turns");
  let readable;

  function row(turn) {
    readable ??= turn.memory;
    return turnRow(turn, turn.id === turnId, place.unfolded);
  }

  const load = (backward) => (page) => inScope("conversation", { id, backward, ...page });
  const [earlier, later] = await Promise.all([
    pager({ load: load(true), row, list, seen: place.earlier, label: "Show earlier", upward: true }),
    pager({ load: load(false), row, list, seen: place, label: "Show later" }),
  ]);
  const name = readable?.session;
  return [
    heading(
      readable ? sessionName(readable) : "Conversation",
      "Each turn, the facts drawn from it, and what replaced them.",
      name && may("operator") && button("Retract this conversation…", () => retractSession(name), ".danger"),
    ),
    h("div", earlier, list, later),
  ];
}
