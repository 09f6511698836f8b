// One retraction, followed until it ends.

import { address, refresh } from "../address.js";
import { call } from "../api.js";
import { h, notify, put } from "../dom.js";
import { badge, button, card, facts, heading, memoryList, time } from "../parts.js";
import * as words from "../words.js";
import { reach, stateBadge } from "./retractions.js";

const POLL_MS = 700;
const STEPS = [
  ["Hidden", "No read returns it"],
  ["Evicted", "From the index and caches"],
  ["Undo window", "The last chance to go back"],
  ["Erased", "And every store asked again"],
  ["Receipt", "Signed"],
];
const REACHED = { held: 1, waiting: 2, awaiting_approval: 2, committed: 3, completed: 5 };

function status(retraction) {
  return {
    held: "Its memories are hidden. A worker is taking them out of the other stores.",
    waiting: `Its memories are hidden. Erasure begins at ${words.moment(retraction.undo_until)}.`,
    awaiting_approval: [
      "A constraint is among the targets. Erasure waits for approval under ",
      h("a", { href: address("review", retraction.scope_id) }, "Review"),
      ".",
    ],
    committed: "It is past the point of no return, and is being erased.",
    completed: "Erased, and verified in every store.",
    failed: `It failed (${retraction.error_code}). Its memories stay hidden.`,
    undone: "It was undone. Its memories can be read again.",
  }[retraction.state];
}

function steps({ state, committed_at }) {
  const reached = REACHED[state] ?? (committed_at ? 3 : 1);
  const mark = (place) =>
    place < reached ? "done" : place > reached ? "ahead" : state === "failed" ? "failed" : "now";
  const step = ([name, meaning], place) =>
    h(
      "li",
      { "data-mark": mark(place), "aria-current": place === reached && "step" },
      h("b", name),
      h("small", meaning),
    );
  return state !== "undone" && h("ol.steps", STEPS.map(step));
}

function receiptCard(receipt) {
  const store = ([name, report]) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td", words.number(report.erased)),
      h("td", report.scrubbed ? badge("yes", "good") : badge("not yet", "muted")),
      h("td.lead", report.note),
    );
  const file = `data:application/json,${encodeURIComponent(JSON.stringify(receipt, null, 2))}`;
  const { erased, cache_entries, regenerated, awaiting_regeneration: awaiting, kept } = receipt.counts;
  return card(
    "Receipt",
    h(
      "table",
      h(
        "tr",
        ["Store", "Erased", "Scrubbed", "Note"].map((name) => h("th", { scope: "col" }, name)),
      ),
      Object.entries(receipt.stores).map(store),
    ),
    facts({
      Erased: words.capital(words.tally({ memories: erased - cache_entries, cache_entries })),
      Verified: words.moment(receipt.verified_at),
      "Written again": regenerated > 0 && words.memories(regenerated),
      "To be written again": awaiting > 0 && words.memories(awaiting),
      "Kept for review": kept > 0 && words.memories(kept),
      "Out of reach": words.capital(receipt.out_of_reach.join("; ")),
      Signature: h("code", `${receipt.signature.slice(0, 48)}…`),
    }),
    h("a.button", { href: file, download: `receipt-${receipt.retraction_id}.json` }, "Download the receipt"),
  );
}

function actions(retraction) {
  const change = (label, verb, style) =>
    button(label, () => call(`retraction/${verb}`, { id: retraction.id }).then(refresh), style);
  const url = retraction.temporal_url;
  return [
    /^https?:/.test(url) &&
      h("a.button", { href: url, target: "_blank", rel: "noreferrer" }, "Open in Temporal"),
    retraction.error_code && change("Retry", "retry"),
    !retraction.committed_at && retraction.state !== "undone" && change("Undo", "undo", ".primary"),
  ];
}

export default async function retractionPage({ id, signal }) {
  let retraction = await call("retraction", { id });
  const [controls, progress, outcome] = [h("div.actions"), h("div", { "aria-live": "polite" }), h("div")];
  const ended = () => ["completed", "undone"].includes(retraction.state);
  const mayUndo = () => !retraction.committed_at && !retraction.error_code;
  let drawnMayUndo;

  function draw() {
    // Drawing the buttons again would take the focus off Undo, just as someone reaches for it.
    if (!(drawnMayUndo && mayUndo())) put(controls, actions(retraction));
    drawnMayUndo = mayUndo();
    put(
      progress,
      steps(retraction),
      h("p.meta", stateBadge(retraction), h("span.status", status(retraction))),
    );
  }

  async function follow() {
    if (signal.aborted) return;
    try {
      const before = retraction.state;
      retraction = await call("retraction", { id });
      if (ended() && !signal.aborted) return refresh();
      if (retraction.state !== before) draw();
    } catch (error) {
      notify(error.message, "bad");
    }
    setTimeout(follow, POLL_MS);
  }

  draw();
  put(
    outcome,
    retraction.receipt && receiptCard(retraction.receipt),
    retraction.lookalikes.length > 0 && [
      h("h2.over", "Similar, but not derived from it. These were not retracted"),
      memoryList(retraction.lookalikes),
    ],
  );
  if (!ended()) setTimeout(follow, POLL_MS);
  const lead = [
    `${reach(retraction)}, ${words.reason(retraction.reason)} `,
    time(retraction.created_at),
    retraction.ref && [" · ", h("code", retraction.ref)],
  ];
  return [
    heading(`Retraction ${retraction.id.slice(0, 8)}`, lead, controls),
    card("Progress", progress),
    outcome,
  ];
}
