import { inScope, may, refresh } from "../api.js";
import { h, notify } from "../dom.js";
import { button, content, heading, idLink, paged, states, time } from "../parts.js";
import * as words from "../words.js";

const QUESTIONS = {
  supersede: "Does the newer claim replace the older?",
  forget: "Forget this?",
  close: "Has this stopped being true?",
  suppress: "Stop recalling this?",
  update: "Change this?",
  review: "Does this still hold?",
  retract: "Erase this constraint for good?",
  rederive: "Derive this again from its surviving sources?",
};
const STATES = ["open", "approved", "rejected"];

function claim(label, id, memory) {
  return h(
    "a.claim",
    { href: `#/memory/${id}` },
    label && h("small", label),
    memory
      ? [
          content(memory.text),
          h(
            "span.meta",
            states(memory),
            time(memory.valid_from, words.day),
            h("span", `confidence ${words.percent(memory.confidence)}`),
          ),
        ]
      : h("i", "Its text is hidden or erased"),
  );
}

function decision(proposal) {
  if (proposal.state !== "open") {
    const by = proposal.decided_by && [" by ", h("b", content(proposal.decided_by))];
    return h(
      "p.lead",
      words.capital(proposal.state),
      by,
      " ",
      time(proposal.decided_at),
      proposal.note && [": ", content(proposal.note)],
    );
  }
  if (!may("reviewer")) return h("p.lead", "Deciding needs a reviewer's token.");
  const note = h("input", { "aria-label": "Note", placeholder: "Note (optional)", autocomplete: "off" });
  const decide = (verb) => async () => {
    const decided = await inScope(verb, { id: proposal.id, reason: note.value.trim() || null });
    notify(`${words.capital(decided.state)}.`);
    refresh();
  };
  return h(
    "div.actions",
    note,
    button("Reject", decide("reject")),
    button("Approve", decide("approve"), ".primary"),
  );
}

function row(proposal) {
  const { retraction, ...detail } = proposal.detail;
  const shown = (value) => (typeof value === "number" ? Number(value.toFixed(3)) : JSON.stringify(value));
  return h(
    "li.card.proposal",
    h(
      "div.line",
      h("h2", QUESTIONS[proposal.action] ?? words.capital(words.spaced(proposal.action))),
      time(proposal.created_at),
    ),
    h(
      "p.lead",
      `${words.capital(words.reason(proposal.reason))}.`,
      retraction && [" Retraction ", idLink(retraction, "retraction")],
    ),
    h(
      "div.claims",
      claim(proposal.other_id && "Older", proposal.memory_id, proposal.memory),
      proposal.other_id && claim("Newer", proposal.other_id, proposal.other),
    ),
    h(
      "div.meta",
      Object.entries(detail).map(
        ([name, value]) => value !== null && content(`${words.spaced(name)} ${shown(value)}`),
      ),
    ),
    decision(proposal),
  );
}

export default async function review(named) {
  const state = STATES.includes(named) ? named : "open";
  const tab = (name) =>
    h("a", { href: `#/review/${name}`, "aria-current": name === state && "true" }, words.capital(name));
  const nothing = state === "open" ? "Nothing waits for a decision." : `Nothing was ${state}.`;
  return [
    heading(
      "Review",
      "Changes that Ebbtide will not make by itself.",
      h("nav.tabs", { "aria-label": "State" }, STATES.map(tab)),
    ),
    await paged((page) => inScope("proposals", { state, ...page }), row, nothing, h("ul.cards")),
  ];
}
