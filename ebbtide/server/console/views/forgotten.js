import { address, refresh } from "../address.js";
import { inScope } from "../api.js";
import { h, notify } from "../dom.js";
import { paged } from "../paging.js";
import { badge, button, content, heading, time } from "../parts.js";
import * as words from "../words.js";

function row(item) {
  async function restore() {
    await inScope("restore", { id: item.id });
    notify("Restored.");
    refresh();
  }
  const restorable = item.restorable_until && new Date(item.restorable_until) > Date.now();
  return h(
    "li.row",
    h(
      "span.grow",
      h(
        "a",
        { href: address("memory", item.id) },
        item.text === null ? h("i", `Its text is ${item.existence}`) : content(item.text),
      ),
      h(
        "span.meta",
        badge(item.kind, "kind"),
        item.existence !== "deleted" && badge(item.existence, "bad"),
        h("span", words.capital(words.reason(item.reason)), ", ", time(item.at)),
      ),
    ),
    restorable && [
      h("span.aside", h("span", "restorable until"), time(item.restorable_until, words.day)),
      button("Restore", restore),
    ],
  );
}

export default async function forgotten({ place }) {
  return [
    heading(
      "Forgotten",
      "Nothing leaves silently. What was forgotten can be restored for a while; what was erased cannot.",
    ),
    await paged({
      load: (page) => inScope("forgotten", page),
      row,
      seen: place,
      nothing: "Nothing in this scope has been forgotten.",
    }),
  ];
}
