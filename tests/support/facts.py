from ebbtide.core.memories import read, write
from ebbtide.domain.draft import FactDraft
from ebbtide.domain.strategies import FACT


def excerpt(memory, text, *turns, strategy=FACT):
    """A fact or a passage of the first turn, written without a model."""
    with memory._session.changing(memory._ref) as tx:
        draft = FactDraft(text=text, sources=turns, strategy=strategy, detect=False)
        return read.require(tx, write.write(tx, [draft])[0].id, live=False)
