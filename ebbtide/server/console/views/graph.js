// A lineage in columns, sources to the left of what they led to. The nodes are ordinary links.

import { address } from "../address.js";
import { h, svg } from "../dom.js";
import { content, isPassage } from "../parts.js";
import * as words from "../words.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [212, 78, 46, 12];

/** An edge that skips columns gets a slot of no height in each, so that it passes between the nodes. */
function arrange(nodes) {
  const [slots, columns] = [new Map(), []];
  const place = (slot) => ((columns[slot.column] ??= []).push(slot), slot);
  for (const node of nodes) {
    const sources = node.sources.map((id) => slots.get(id)).filter(Boolean);
    const column = Math.max(-1, ...sources.map((source) => source.column)) + 1;
    const from = sources.map((source) => {
      while (source.column < column - 1) {
        source = source.onward ??= place({ column: source.column + 1, height: 0, from: [source] });
      }
      return source;
    });
    slots.set(
      node.id,
      place({ node, column, height: HEIGHT, from, unseen: node.sources.length - sources.length }),
    );
  }
  const extent = (column) => column.reduce((sum, slot) => sum + slot.height + GAP_Y, -GAP_Y);
  const height = Math.max(...columns.map(extent));
  const pull = (slot) => slot.from.reduce((sum, source) => sum + source.middle, 0) / (slot.from.length || 1);
  for (const column of columns) {
    let top = (height - extent(column)) / 2;
    for (const slot of column.sort((one, other) => pull(one) - pull(other))) {
      Object.assign(slot, { left: slot.column * (WIDTH + GAP_X), top, middle: top + slot.height / 2 });
      top += slot.height + GAP_Y;
    }
  }
  return { slots: columns.flat(), width: columns.length * (WIDTH + GAP_X) - GAP_X, height };
}

function edge(source, slot) {
  const [start, end] = [source.left + WIDTH, slot.left - (slot.node ? 7 : 0)];
  const bend = (start + end) / 2;
  const curve = `M${start} ${source.middle}C${bend} ${source.middle} ${bend} ${slot.middle} ${end} ${slot.middle}`;
  return svg("path", { d: slot.node ? curve : `${curve}h${WIDTH}` });
}

const arrowhead = (slot) => svg("path", { class: "head", d: `M${slot.left - 1} ${slot.middle}l-7 -4v8z` });

function box({ node, left, top, unseen }, current) {
  const notes = [
    isPassage(node) ? "passage" : node.kind,
    node.other_scope && "in another scope",
    node.existence === "deleted" && "forgotten",
    unseen > 0 && `+${words.counted(unseen, "other source")}`,
  ];
  const link = h(
    "a.node",
    {
      href: address("memory", node.id),
      "data-existence": node.existence,
      "aria-current": current && "true",
      "data-reveal": current,
    },
    h("small", notes.filter(Boolean).join(" · ")),
    node.text === null ? h("i", words.capital(words.existence(node.existence))) : content(node.text),
  );
  Object.assign(link.style, {
    left: `${left}px`,
    top: `${top}px`,
    width: `${WIDTH}px`,
    height: `${HEIGHT}px`,
  });
  return link;
}

function some(count, drawn) {
  const entries = drawn.filter((each) => each.kind === "cache").length;
  return count ? words.tally({ memories: count - entries, cache_entries: entries }) : "no other memory";
}

export function graph({ node, ancestors, descendants, ancestor_count, descendant_count }) {
  if (ancestor_count + descendant_count === 0) {
    return h("p.lead", "It rests on no other memory, and nothing was derived from it.");
  }
  const { slots, width, height } = arrange([...ancestors, node, ...descendants]);
  const boxes = slots.filter((slot) => slot.node);
  const lines = svg(
    "svg",
    { width, height, "aria-hidden": "true" },
    slots.map((slot) => slot.from.map((source) => edge(source, slot))),
    boxes.filter((slot) => slot.from.length).map(arrowhead),
  );
  const left = ancestor_count + descendant_count + 1 - boxes.length;
  return [
    h(
      "p.lead",
      `It rests on ${some(ancestor_count, ancestors)}, and led to ${some(descendant_count, descendants)}.`,
      left > 0 && ` ${words.number(left)} are not drawn.`,
    ),
    h(
      "div.graph",
      h(
        "div",
        lines,
        boxes.map((slot) => box(slot, slot.node === node)),
      ),
    ),
  ];
}
