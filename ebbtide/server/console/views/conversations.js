import { address } from "../address.js";
import { inScope } from "../api.js";
import { h } from "../dom.js";
import { paged } from "../paging.js";
import { content, heading, time } from "../parts.js";
import * as words from "../words.js";
import { sessionName } from "./conversation.js";

const OPENING_CHARS = 160;

function row({ id, first, turn_count, last_id, last_at }) {
  return h(
    "li.row",
    h(
      "span.grow",
      h("a.title", { href: address("conversation", id) }, h("b", sessionName(first))),
      h("span.lead", content(first.text, OPENING_CHARS)),
      h(
        "span.meta",
        h("span", words.counted(turn_count, "turn"), ", from ", time(first.valid_from, words.day)),
        turn_count > 1 && h("a", { href: address("conversation", last_id) }, "Last turn ", time(last_at)),
      ),
    ),
  );
}

export default async function conversations({ place }) {
  return [
    heading("Conversations", "One for each session, the latest begun first."),
    await paged({
      load: (page) => inScope("conversations", page),
      row,
      seen: place,
      nothing: "This scope has no turns. Store a conversation with observe().",
    }),
  ];
}
