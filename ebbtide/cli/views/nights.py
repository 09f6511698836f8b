"""What a night changed, and a scope's retrospective."""

from rich.console import Group, RenderableType
from rich.text import Text

from ebbtide.cli.output import table, text
from ebbtide.cli.views.memories import entry
from ebbtide.cli.views.words import counted, pairs
from ebbtide.domain.report import PRUNE_NEEDS_APPROVAL, Report, Review


def report(night: Report) -> RenderableType:
    scopes = counted(night.scopes, "scope")
    verdict = "A dry run over {} would change" if night.dry_run else "The night visited {} and changed"
    parts: list[RenderableType] = [text(verdict.format(scopes) + (":" if night.changed else " nothing."))]
    if night.changed:
        rows = table()
        for action, count in night.counts.items():
            if count:
                rows.add_row(
                    text(action), Text.assemble(f"{count:,}  ", text(pairs(night.reasons[action]), "dim"))
                )
        parts.append(rows)
    if not night.complete:
        parts.append(text("The dry run stopped early, so a real one would change more.", "yellow"))
    if night.withheld:
        left = counted(night.withheld, "memory", "memories")
        advice = "Look with `ebbtide forgotten`, then add --allow-large-prune."
        parts.append(text(f"Prune stopped before {left}, an unusual share. {advice}", "yellow"))
    for each in night.failures:
        parts.append(text(f"Scope {each.scope_id}: {each.step} ended with {each.code}.", "red"))
    if any(each.code != PRUNE_NEEDS_APPROVAL for each in night.failures):
        parts.append(text("Mend the cause, and run `ebbtide maintain --failed`."))
    return Group(*parts)


def review(found: Review) -> RenderableType:
    census = table("tier", "memories", "by kind")
    for tier, kinds in found.census.items():
        present = {kind: count for kind, count in kinds.items() if count}
        census.add_row(text(tier), text(f"{sum(kinds.values()):,}"), text(pairs(present), "dim"))
    growth = found.growth
    rates = f"{growth.written_per_day:.1f} written and {growth.removed_per_day:.1f} removed a day"
    outlook = f"{growth.live:,} live. At {rates}, {growth.projected_in_a_year:,} in a year."
    if growth.days_until_hot_cap is not None:
        outlook += f" The hot tier is full in {counted(growth.days_until_hot_cap, 'day')}."
    parts: list[RenderableType] = [census, Text(), text(outlook)]
    sections = {
        "Often recalled, on no independent evidence": found.unsupported,
        "Dormant, but costly to miss": found.dormant,
        "Preferences due for review": found.due_for_review,
    }
    for heading, findings in sections.items():
        parts += [Text(), text(heading + ("" if findings else ": none"), "bold")]
        for each in findings:
            use = f"  recalled {counted(each.recalls, 'time')}, freshness {each.freshness:.2f}"
            parts.append(entry(each.memory) + text(use, "dim"))
    return Group(*parts)
