// The dialog that shows what a retraction would take, and starts it.

import { go } from "../address.js";
import { call, session } from "../api.js";
import { act, h, put } from "../dom.js";
import { badge, content, isPassage } from "../parts.js";
import * as words from "../words.js";

const REASONS = { privacy: "Privacy", secret: "It is a secret", incorrect: "It is incorrect" };
const WINDOWS = {
  "1m": "1 minute",
  "10m": "10 minutes",
  "1h": "1 hour",
  "1d": "1 day",
  "0s": "None: erase at once",
};

const select = (options) =>
  h(
    "select",
    Object.entries(options).map(([value, label]) => h("option", { value }, label)),
  );
const line = (memory, label) => h("li.row", h("span.grow", content(memory.text)), label);

function consequences({ plan, tally, preview, lookalikes, lookalike_coverage, whole_scope }) {
  const targets = new Set(plan.targets);
  const label = (memory) =>
    isPassage(memory)
      ? badge("passage", "warn")
      : !whole_scope && (targets.has(memory.id) ? badge("target", "bad") : badge("derived", "warn"));
  const unlisted = tally.memories + tally.derived - preview.length;
  const elsewhere = Object.values(plan.other_scopes).reduce((sum, count) => sum + count, 0);
  return [
    h(
      "p",
      `${words.capital(words.tally(tally))} will be hidden at once, and erased when the undo window ends.`,
      elsewhere > 0 && ` Other scopes hold ${words.number(elsewhere)} of them.`,
    ),
    preview.length > 0 &&
      h(
        "ul.rows.short",
        { tabindex: 0, "aria-label": "What will go" },
        preview.map((memory) => line(memory, label(memory))),
        unlisted > 0 && h("li.row.lead", `and ${words.counted(unlisted, "more memory", "more memories")}`),
      ),
    plan.mixed > 0 &&
      h(
        "p.lead",
        `Other sources also support ${words.number(plan.mixed)} of the derived. Such a memory is written again from those where its strategy is known. Otherwise it is erased, or kept for review if the reason is that it is incorrect.`,
      ),
    plan.needs_approval &&
      h("p.lead", "A constraint is among them, so erasure will wait for approval under Review."),
    lookalikes.length > 0 && [
      h("h3", "Similar, but not derived from it. These stay"),
      h(
        "ul.rows.short",
        { tabindex: 0, "aria-label": "What stays" },
        lookalikes.map((memory) => line(memory, badge("stays", "muted"))),
      ),
    ],
    !whole_scope &&
      lookalike_coverage.by_meaning < plan.target_count &&
      h(
        "p.lead",
        `The search for similar memories covered ${words.number(lookalike_coverage.by_words)} of these by their rare words, and ${words.number(lookalike_coverage.by_meaning)} by meaning.`,
      ),
  ];
}

function open(...parts) {
  const dialog = h("dialog", { "aria-labelledby": "retract-title", onclose: () => dialog.remove() }, parts);
  document.querySelector("main").append(dialog);
  dialog.showModal();
  // On a small screen, the focus on Cancel would scroll past what is about to go.
  dialog.scrollTop = 0;
  return dialog;
}

function parsedFilter(text) {
  try {
    return text ? JSON.parse(text) : null;
  } catch {
    throw new Error('The filter must be JSON, as in {"topic": "work"}.');
  }
}

/** Asks what to select, and then previews that. */
export function chooseRetraction() {
  // The string may be a secret, so the browser must neither remember it nor send it to a spelling service.
  const field = (placeholder) => h("input", { autocomplete: "off", spellcheck: "false", placeholder });
  const [containing, conversation, where] = ["a key, an address, a name", null, '{"topic": "work"}'].map(field);
  const problem = h("p.error", { role: "alert" });

  async function next() {
    const chosen = {
      containing: containing.value || null,
      session: conversation.value || null,
      where: parsedFilter(where.value.trim()),
    };
    if (Object.values(chosen).every((value) => value === null)) throw new Error("Fill in at least one.");
    await confirmRetraction("Retract what matches", chosen, () => dialog.close());
  }

  const dialog = open(
    h(
      "form",
      { onsubmit: act(next, (error) => put(problem, error.message)) },
      h("h2", { id: "retract-title" }, "Select what to retract"),
      h("p.lead", "Every memory that meets all that you fill in, whether current, closed or forgotten."),
      h(
        "div.fields",
        h("label.field", "Containing", containing),
        h("label.field", "Session", conversation),
        h("label.field", "Metadata filter", where),
      ),
      problem,
      h(
        "div.actions",
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button.primary", "Preview"),
      ),
    ),
  );
}

/** Without an id, the whole scope. */
export const previewRetraction = (id) =>
  id
    ? confirmRetraction("Retract this memory", { ids: [id] })
    : confirmRetraction(["Retract all of ", content(session.scope.name)], null);

export const retractSession = (name) => confirmRetraction("Retract this conversation", { session: name });

async function confirmRetraction(title, target, onPreviewed = () => {}) {
  const verb = target ? "retract" : "retract_all";
  // What is retracted must be what was previewed, even if another scope is opened meanwhile.
  const scope = session.scope.name;
  const [preview, policy] = await Promise.all([
    call(verb, { scope, ...target, dry_run: true }),
    call("policy", { scope }),
  ]);
  if (target && preview.plan.target_count === 0) throw new Error("Nothing matches.");
  onPreviewed();
  const usual = policy.figures.undo_window;
  const reason = select(REASONS);
  const undoWindow = select(usual === "PT0S" ? WINDOWS : { [usual]: "As the policy says", ...WINDOWS });
  const ref = h("input", {
    autocomplete: "off",
    placeholder: "optional",
    pattern: "[A-Za-z0-9#][A-Za-z0-9_.:\\/#\\-]{0,63}",
    title: "Letters, digits and # _ . : / -",
  });
  const name = h("input", { autocomplete: "off", required: true });
  const problem = h("p.error", { role: "alert" });

  async function start() {
    if (!target && name.value.trim() !== scope.replace(/[\r\n]/g, "").trim())
      throw new Error("That is not this scope's name.");
    const started = await call(verb, {
      scope,
      ...target,
      reason: reason.value,
      undo_window: undoWindow.value,
      ref: ref.value || null,
    });
    dialog.close();
    go("retraction", started.id);
  }

  const dialog = open(
    h(
      "form",
      { onsubmit: act(start, (error) => put(problem, error.message)) },
      h("h2", { id: "retract-title" }, title),
      !preview.scope_existed && h("p.error", "No scope of this name exists. Check the name."),
      consequences(preview),
      h(
        "div.fields",
        h("label.field", "Reason", reason),
        h("label.field", "Undo window", undoWindow),
        h("label.field", "Ticket number", ref),
      ),
      !target && h("label.field", "Type the scope's name to confirm", name),
      problem,
      h(
        "div.actions",
        h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel"),
        h("button.primary.danger", "Retract"),
      ),
    ),
  );
}
