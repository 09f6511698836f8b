"""What a conversation says about the worth of its turns."""

from ebbtide.core.index import keywords, spaces
from ebbtide.domain.checks import as_id


def test_the_same_words_are_worth_more_as_an_answer_and_more_again_once_they_draw_a_reaction(install):
    installation = install()
    memory = installation.scope()
    with installation.rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]

    def say(text, session):
        written = memory.remember(text, kind="episodic", session=session)
        keywords.reassess(installation.rt, space, [as_id(written)])

    for session, before, after in [
        ("a", "Hi.", "Bye."),
        ("b", "Any pets?", "Bye."),
        ("c", "Any pets?", "Wow!"),
    ]:
        for text in (before, "A tortoise.", after):
            say(text, session)
    rows = installation.rows("SELECT information FROM keyword WHERE seq IN (2, 5, 8) ORDER BY seq")
    assert rows[0].information < rows[1].information < rows[2].information
