"""Moves the messages that were stored before their user had a time zone to the days that they have in it."""

from datetime import date

from msgspec.structs import replace

from nightfold.ingest.intake import local_time
from nightfold.model import Message, Observation
from nightfold.storage.store import Store


def apply_zone(store: Store) -> set[date]:
    """Returns the days that changed, which now wait. A message on another day is read again, for its "tomorrow"."""
    with store.transaction():
        settings, now = store.settings, store.now()
        if not settings.zones:
            return set()
        moved: dict[str, Message] = {}
        days: set[date] = set()
        for message, written in store.take_zoneless():
            time = local_time(written, None, settings)
            if message.time <= now < time:  # it was dated ahead and moved back, which stands
                time = local_time(message.time, None, settings)
            if time.isoformat() != message.time.isoformat():
                moved[message.key] = replace(message, time=time)
                days |= {message.day, time.date()}
        store.retime(moved.values())

        def retimed(o: Observation) -> Observation:
            sources = tuple(moved[source.key].source if source.key in moved else source for source in o.sources)
            return replace(o, time=own.time if (own := moved.get(o.sources[0].key)) else o.time, sources=sources)

        if moved:
            store.rewrite_observations(retimed)
        store.wait(days)
    return days
