"""A strategy: a profile that is written again, from what is left, when one of its sources is retracted.

ebbtide down
EBBTIDE_EXTENSIONS=examples.strategy:extensions ebbtide up
python -m examples.strategy
"""

from collections.abc import Sequence

import ebbtide

STRATEGY = "travel-profile@1"


def travel_profile(trips: Sequence[ebbtide.Memory]) -> str | None:
    """This could call a language model. It must use nothing but the memories that it is given."""
    cities = sorted({trip.metadata["city"] for trip in trips if "city" in trip.metadata})
    return f"Has travelled to {', '.join(cities)}" if cities else None


extensions = ebbtide.Extensions(strategies={STRATEGY: travel_profile})


def main(client: ebbtide.Client) -> None:
    memory = client.scope("example:strategy")
    trips = [
        memory.remember(f"Booked a week in {city}", kind="episodic", metadata={"city": city})
        for city in ("Lisbon", "Oslo", "Tunis")
    ]
    text = travel_profile(trips)
    assert text is not None
    profile = memory.remember(text, sources=trips, strategy=STRATEGY)
    print("before:", profile.text)

    receipt = memory.retract(trips[1]).wait()
    print("after:", memory.get(receipt.regenerated[profile.id]).text)


if __name__ == "__main__":
    with ebbtide.Client() as client:
        main(client)
