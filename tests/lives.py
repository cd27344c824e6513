"""Seeded lives for the scripted engine: moves, tastes, tasks, plans and people that get in each other's way."""

import random
from datetime import UTC, date, datetime, timedelta

from nightfold.log import Line

FIRST = date(2026, 1, 26)


def _claim(chance, day):
    city, food = chance.choice(["Oslo", "Bergen", "Graz"]), chance.choice(["curry", "pasta", "sushi"])
    chore, trip = chance.choice(["call the plumber", "renew the passport"]), chance.choice(["Rome", "Riga"])
    soon = day + timedelta(chance.randrange(1, 6))
    name, relation = chance.choice([("Ana", "sister"), ("Ana Reis", ""), ("", "sister"), ("Maya", "gf"), ("", "wife")])
    stance = chance.choice(["like", "dislike"])
    return chance.choice(
        [
            f"Lives in {city}. {{about=home; topic=city}}",
            f"Does {stance} {food}, as Ana knows. {{kind=preference; about={food}; stance={stance}; topic=dining}}",
            f"Is over {food}. {{about={food}; retracts=true}}",
            f"Needs to {chore}. {{kind=task; about={chore}; owner=user; topic=admin}}",
            f"Managed to {chore}. {{kind=event; about={chore}}}",
            f"Flies to {trip} on {soon}. {{kind=event; about={trip}; happens={soon}; expires={soon + timedelta(1)}}}",
            f"The {trip} trip is off. {{about={trip}; retracts=true}}",
            f"{name or relation} lives in {city}. {{about=home; topic=city; subject={name}; relation={relation}}}",
            f"${soon.day} on {food}. {{kind=measurement; about={food}; value={soon.day}; unit=USD; topic=dining}}",
            f"Forget {food}. {{kind=forget; about={food}}}"
            if chance.random() < 0.2
            else "Is that ticket AB-1234 yours?",
            "Nothing much today.",
            f"{name or relation} is to {chore}. {{kind=task; about={chore}; workstream={trip} trip; owner=user}}",
            f"Ana joins in {city}. {{about={city}; subject=Ana; workstream={trip} trip; weight=central}}",
            f"{trip} is done. {{kind=event; about={trip}; workstream={trip} trip; closes=true}}",
            f"Has changed. {{about=change; aliases=doubts:home+outdates:{food}+amends:{trip}+text:Left {trip}.}}",
        ]
    )


def life(seed, days=12, user="ada"):
    chance, lines = random.Random(seed), []
    for offset in sorted(chance.sample(range(days * 2), days)):
        day = FIRST + timedelta(offset)
        for minute in sorted(chance.sample([0, 1, 5, 300, 301, 600, 900, 1438, 1439], chance.randrange(1, 8))):
            time = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(minutes=minute)
            channel = chance.choice(["chat", "slack"])
            text = " && ".join(dict.fromkeys(_claim(chance, day) for _ in range(chance.randrange(1, 3))))
            lines.append(Line(user=user, time=time, role="user", text=text, conversation=channel, channel=channel))
    return lines
