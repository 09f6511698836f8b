import { address, refresh } from "../address.js";
import { inScope, may } from "../api.js";
import { detailList, mentioned } from "../details.js";
import { h, notify } from "../dom.js";
import { paged } from "../paging.js";
import { button, content, heading, retractionLink, states, time } from "../parts.js";
import { notes } from "../place.js";
import * as words from "../words.js";

const QUESTIONS = {
  supersede: "Does the newer claim replace the older?",
  forget: "Forget this?",
  close: "Has this stopped being true?",
  suppress: "Stop recalling this?",
  update: "Change this?",
  review: "Does this still hold?",
  retract: "Erase this constraint for good?",
  rederive: "Should your application derive this again from the sources that are left?",
};
const STATES = ["open", "approved", "rejected"];

function claim(label, id, memory) {
  return h(
    "a.claim",
    { href: address("memory", id) },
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
  const note = h("input", {
    "aria-label": "Note",
    "data-key": proposal.id,
    placeholder: "Note (optional)",
    autocomplete: "off",
    oninput: () => notes.set(proposal.id, note.value),
  });
  note.value = notes.get(proposal.id) ?? "";
  const decide = (verb) => async () => {
    const decided = await inScope(verb, { id: proposal.id, reason: note.value.trim() || null });
    notes.delete(proposal.id);
    notify(`${words.capital(decided.state)}.`);
    refresh();
  };
  return h(
    "div.actions",
    // The server keeps no note about an erased memory.
    proposal.action === "rederive" ? h("p.lead", "Deciding only takes it off this list.") : note,
    button("Reject", decide("reject")),
    button("Approve", decide("approve"), ".primary"),
  );
}

function row({ proposal, nodes }) {
  const { retraction, ...detail } = proposal.detail;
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
      retraction && [" Retraction ", retractionLink(retraction)],
    ),
    h(
      "div.claims",
      claim(proposal.other_id && "Older", proposal.memory_id, proposal.memory),
      proposal.other_id && claim("Newer", proposal.other_id, proposal.other),
    ),
    detailList(detail, nodes),
    decision(proposal),
  );
}

async function proposals(state, asked) {
  const page = await inScope("proposals", { state, ...asked });
  const nodes = await mentioned(page.items.map((proposal) => proposal.detail));
  return { ...page, items: page.items.map((proposal) => ({ proposal, nodes })) };
}

export default async function review({ id, tab, place }) {
  const state = STATES.includes(tab) ? tab : "open";
  const link = (name) =>
    h("a", { href: address("review", id, name), "aria-current": name === state && "true" }, words.capital(name));
  const nothing = state === "open" ? "Nothing waits for a decision." : `Nothing was ${state}.`;
  return [
    heading(
      "Review",
      "Changes that Ebbtide will not make by itself.",
      h("nav.tabs", { "aria-label": "State" }, STATES.map(link)),
    ),
    await paged({ load: (page) => proposals(state, page), row, seen: place, nothing, list: h("ul.cards") }),
  ];
}
