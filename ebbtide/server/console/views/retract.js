// The dialog that shows what a retraction would take, and starts it.

import { go, inScope, session } from "../api.js";
import { act, h, put } from "../dom.js";
import { badge, content } from "../parts.js";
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

function consequences({ plan, preview, lookalikes, whole_scope }) {
  const targets = new Set(plan.targets);
  const label = (memory) =>
    !whole_scope && (targets.has(memory.id) ? badge("target", "bad") : badge("derived", "warn"));
  const unlisted = plan.target_count + plan.descendant_count - preview.length;
  return [
    h(
      "p",
      words.memories(plan.target_count),
      plan.descendant_count > 0 && ` and ${words.number(plan.descendant_count)} derived`,
      " will be hidden at once, and erased when the undo window ends.",
      plan.cache_entries > 0 &&
        ` ${words.counted(plan.cache_entries, "cache entry", "cache entries")} will go too.`,
    ),
    preview.length > 0 &&
      h(
        "ul.rows.short",
        { tabindex: 0, "aria-label": "What will go" },
        preview.map((memory) => line(memory, label(memory))),
        unlisted > 0 && h("li.row.lead", `and ${words.number(unlisted)} more`),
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
  ];
}

/** Without an id, the whole scope. */
export async function previewRetraction(id) {
  const [verb, target] = id ? ["retract", { ids: [id] }] : ["retract_all", {}];
  const [preview, policy] = await Promise.all([
    inScope(verb, { ...target, dry_run: true }),
    inScope("policy"),
  ]);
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
    if (!id && name.value.trim() !== session.scope.replace(/[\r\n]/g, "").trim())
      throw new Error("That is not this scope's name.");
    const started = await inScope(verb, {
      ...target,
      reason: reason.value,
      undo_window: undoWindow.value,
      ref: ref.value || null,
    });
    dialog.close();
    go(`retraction/${started.id}`);
  }

  const dialog = h(
    "dialog",
    { "aria-labelledby": "retract-title", onclose: () => dialog.remove() },
    h(
      "form",
      { onsubmit: act(start, (error) => put(problem, error.message)) },
      h(
        "h2",
        { id: "retract-title" },
        id ? "Retract this memory" : ["Retract all of ", content(session.scope)],
      ),
      consequences(preview),
      h(
        "div.fields",
        h("label.field", "Reason", reason),
        h("label.field", "Undo window", undoWindow),
        h("label.field", "Ticket number", ref),
      ),
      !id && h("label.field", "Type the scope's name to confirm", name),
      problem,
      h(
        "div.actions",
        h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel"),
        h("button.primary.danger", "Retract"),
      ),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}
