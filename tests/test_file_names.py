import unicodedata

from repos import files


def test_no_two_notes_are_one_file_on_macos(say, run, home):
    for n, name in enumerate(["𝐌𝐚𝐲𝐚", "Maya", "ᴹaya", "지우"]):
        say("2026-03-14", f"{name} rows. {{about=sport {n}; subject={name}}}", channel="문자")
    run()
    paths = files(home.user("ada").repo).keys()
    assert {"entities/people/maya.md", "entities/people/지우.md", "comms/문자/2026-03-14.md"} <= paths
    assert all(unicodedata.is_normalized("NFC", path) for path in paths)
    assert len({path.casefold() for path in paths}) == len(paths)
