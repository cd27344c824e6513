"""Who is who is the same whether it is learned a day at a time or all at once."""

import random
from datetime import date, timedelta

import pytest

from nightfold.admin.doctor import examine

NAMES = ["", "", "Kate", "Katherine", "Kate Reis", "Kate Lima", "Bo", "Dr. Bo Lund", "Sister"]
RELATIONS = ["", "sister", "little sis", "boss", "friend", "wife"]


@pytest.mark.parametrize("seed", range(4))
def test_people_met_day_by_day_give_the_files_that_the_whole_journal_gives(say, run, home, seed):
    chance = random.Random(seed)
    for n in range(40):
        name = chance.choice(NAMES)
        relation = chance.choice(RELATIONS if name else RELATIONS[1:])
        text = f"Lent {chance.choice(NAMES)} item {n}. {{about=item {n}; subject={name}; relation={relation}}}"
        say(str(date(2026, 1, 1) + timedelta(n // 2)), text)
    run()
    assert list(examine(home)) == []
