// Plain words for the API's codes. A code that is not listed is shown as it is, without its hyphens.

const REASONS = {
  stated: "stated directly",
  derived: "derived from other memories",
  caller: "on request",
  forgotten: "forgotten on request",
  expired: "its lifetime ended",
  "same-key": "a newer version has the same key",
  "same-text": "it says the same as another memory",
  detector: "the change detector matched it with another claim",
  "fact-closed": "a fact that it states was closed",
  turn: "drawn from a turn",
  approved: "a proposal was approved",
  privacy: "retracted for privacy",
  secret: "retracted as a secret",
  incorrect: "retracted as incorrect",
  undone: "the retraction was undone",
  helped: "it helped",
  misled: "it misled",
  noise: "it was old, unimportant and never recalled",
  "max-age": "it passed the policy's maximum age",
  used: "it was used",
  "over-hot-cap": "the hot tier was over its cap",
  "over-warm-cap": "the warm tier was over its cap",
  "due-for-review": "its review date has come",
  "model-inferred": "a language model inferred it",
  "source-changed": "one of its sources changed",
  "source-retracted": "one of its sources was retracted",
  "source-incorrect": "one of its sources was incorrect",
  "constraint-needs-approval": "a constraint changes only with approval",
  "inferred-preference": "an inference may not replace a preference by itself",
  "low-confidence": "the newer claim has too little confidence to replace it",
};

const ACTIONS = { held: "hidden", released: "brought back" };
const EXISTENCES = { deleted: "forgotten", held: "hidden by a retraction" };

const UNITS_S = { year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const listing = new Intl.ListFormat("en-GB");

export const spaced = (code) => code.replace(/[-_]/g, " ");
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);
export const reason = (code) => REASONS[code] ?? spaced(code);
export const action = (code) => ACTIONS[code] ?? spaced(code);
export const existence = (code) => EXISTENCES[code] ?? code;
export const number = (count) => count.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const memories = (count) => counted(count, "memory", "memories");
export const percent = (share) => `${Math.round(100 * share)}%`;

/** Never between the halves of a surrogate pair, which would show as a broken character. */
export const cut = (text, chars) =>
  text.length > chars ? `${text.slice(0, chars).replace(/[\ud800-\udbff]$/, "")}…` : text;

/** What a retraction takes, such as "1 memory, 3 derived memories and 1 cache entry". */
export function tally({ memories: named, derived = 0, cache_entries: entries }) {
  const parts = [
    named > 0 && memories(named),
    derived > 0 && counted(derived, "derived memory", "derived memories"),
    entries > 0 && counted(entries, "cache entry", "cache entries"),
  ];
  return listing.format(parts.filter(Boolean)) || "no stored memory";
}

/** A time that came with an offset is given as its speaker's clock had it, and any other as the reader's has. */
function onItsClock(time, style) {
  const [, local, offset] = /^(.*)([+-](?!00:00)\d\d:\d\d)$/.exec(time) ?? [];
  if (!offset) return new Date(time).toLocaleString(undefined, style);
  const shown = new Date(`${local}Z`).toLocaleString(undefined, { ...style, timeZone: "UTC" });
  return style.timeStyle ? `${shown} UTC${offset}` : shown;
}

export const day = (time) => onItsClock(time, { dateStyle: "medium" });
export const minute = (time) => onItsClock(time, { dateStyle: "medium", timeStyle: "short" });
export const moment = (time) => onItsClock(time, { dateStyle: "medium", timeStyle: "medium" });

export function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const unit = Object.keys(UNITS_S).find((each) => Math.abs(seconds) >= UNITS_S[each]);
  if (unit) return relative.format(Math.round(seconds / UNITS_S[unit]), unit);
  return seconds > 1 ? relative.format(Math.ceil(seconds), "second") : "just now";
}
