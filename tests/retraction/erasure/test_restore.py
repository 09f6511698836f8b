"""Backing up with pg_dump, retracting, and restoring over the same database."""

import subprocess
from datetime import timedelta
from uuid import UUID

import pytest

import ebbtide
from ebbtide.client.sync import runtime_of
from ebbtide.core.ops import tokens
from ebbtide.core.retraction import lookalikes, progress, receipts
from ebbtide.workflows.messages import Sweep
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)


class Site:
    def __init__(self, installation, stack, dump):
        self.it, self._stack, self._dump = installation, stack, dump
        self.memory = installation.client.scope("user:1")
        installation.start_worker()
        self.secret = self.memory.remember("My passport number is X123", kind="episodic")
        self.derived = self.memory.remember("Has a passport", kind="episodic", sources=[self.secret])
        self.bystander = self.memory.remember("Keeps the passport in a drawer", kind="episodic")
        self.memory.cache.set("papers", "X123", sources=[self.secret])
        self.memory.settle(WAIT_S)

    def back_up(self):
        self._run("pg_dump", "--format=custom", f"--file={self._dump}")

    def restore(self):
        self.it.stop_workers()
        self.it.rows("DROP SCHEMA ebbtide CASCADE")
        self._run("pg_restore", "--single-transaction", self._dump)
        assert self.it.rows("SELECT FROM content WHERE text = %(text)s", text=self.secret.text)

    def _run(self, program, *arguments):
        database = f"--dbname={self.it.options['postgres_url']}"
        subprocess.run([self._stack.program(program), database, *arguments], check=True)

    def served(self, client=None):
        memory = (client or self.it.client).scope("user:1")
        return {each.id for each in [*memory.list(), *memory.find("passport"), *memory.recall("passport")]}

    def indexed(self):
        [(collection,)] = self.it.rows("SELECT collection FROM space")
        return {str(each) for each, *_ in self.it.rt.vectors.page(collection, None, None, 100)}

    def noted(self, event):
        return eventually(lambda: f'"{event}"' in self.it.rt.ledger.path.read_text())

    def sweep(self):
        self.it.start_worker()
        self.it.run_workflow("sweep", Sweep())


@pytest.fixture
def site(install, shared_stack, tmp_path):
    installation = install()
    installation.rt.ledger.path.touch()
    return Site(installation, shared_stack, tmp_path / "dump")


@pytest.mark.parametrize("first", ["a long-lived client", "a new client", "the worker"])
def test_a_restored_memory_is_neither_served_nor_indexed_whoever_comes_first(site, first):
    site.back_up()
    later = site.memory.remember("The passport expires in May", kind="episodic", sources=[site.secret])
    retraction = site.memory.retract(site.secret, ref="T-1")
    retraction.wait(WAIT_S)
    site.restore()

    if first == "the worker":
        site.sweep()
        assert site.indexed() == {site.bystander.id}
    client = site.it.new_client() if first == "a new client" else site.it.client

    assert site.served(client) == {site.bystander.id}
    assert site.memory.cache.get("papers") is None
    assert site.it.rows("SELECT text FROM content") == [(site.bystander.text,)]
    assert site.it.rows("SELECT id FROM banished") == [(UUID(later.id),)]
    assert site.memory.why(site.secret).events[-1].reason == "ledger"
    if first == "the worker":
        assert (retraction.wait(WAIT_S).ref, retraction.receipt.targets) == ("T-1", [site.secret.id])


def test_without_the_ledger_a_restore_does_bring_it_back_until_the_replay(site, command, tmp_path):
    site.back_up()
    site.memory.retract(site.secret).wait(WAIT_S)
    site.restore()
    elsewhere = site.it.new_client(home=tmp_path)
    assert site.secret.id in site.served(elsewhere)
    assert "no ledger at" in command(site.it.options | {"home": tmp_path}, "ledger", "replay").err

    ran = command(site.it.options, "ledger", "replay", "--json")

    assert ran.json == {"erased": 3, "held": 1, "undone": 0, "revoked": 0, "unreadable": 0}
    assert site.served(elsewhere) == {site.bystander.id}
    assert "Erased 0 items again" in command(site.it.options, "ledger", "replay").out
    shown = command({"home": site.it.settings.home}, "ledger", "show")
    assert [line.split()[0] for line in shown.out.splitlines()] == ["held", "erased"]


def test_a_retracted_scope_stays_gone_and_loses_its_name_again(site):
    site.back_up()
    retraction = site.memory.retract_all()
    retraction.wait(WAIT_S)
    site.restore()

    assert (site.served(), list(site.it.client.scopes())) == (set(), [])

    site.sweep()
    retraction.wait(WAIT_S)
    assert (site.it.rows("SELECT FROM scope_name"), site.indexed()) == ([], set())
    eventually(lambda: not site.it.client.scrub().pending)
    assert retraction.receipt.stores["postgres"].scrubbed


def test_a_retraction_in_its_undo_window_is_held_again_and_can_still_be_undone(site):
    site.back_up()
    retraction = site.memory.retract(site.secret, undo_window=HOUR)
    until = retraction.undo_until
    site.noted("held")
    site.restore()

    assert site.served() == {site.bystander.id}
    assert abs(retraction.undo_until - until) < timedelta(seconds=1)

    retraction.undo()
    assert site.served() == {site.secret.id, site.derived.id, site.bystander.id}


def test_an_undo_that_a_restore_rolls_back_stands(site):
    retraction = site.memory.retract(site.secret, undo_window=HOUR)
    site.back_up()
    retraction.undo()
    site.noted("undone")
    site.restore()
    assert site.it.rows("SELECT FROM hold WHERE active")

    assert (retraction.state, site.secret.id in site.served()) == ("undone", True)


def test_an_undo_in_the_middle_of_the_first_step_reaches_the_ledger(site, monkeypatch):
    monkeypatch.setattr(
        lookalikes, "note", lambda rt, retraction_id: site.it.client.retraction(retraction_id).undo()
    )

    site.memory.retract(site.secret, undo_window=HOUR)

    eventually(lambda: site.it.rows("SELECT 1 FROM retraction WHERE settled"))
    events = [entry.event for entry, _ in site.it.rt.ledger.read()]
    assert (events[0], events[-1]) == ("held", "undone")


def test_replaying_retract_all_spares_what_was_written_since_the_restore(site, tmp_path):
    site.back_up()
    site.memory.remember("Lost with the restore", kind="episodic")
    site.memory.retract_all(undo_window=HOUR)
    site.noted("held")
    site.restore()

    since = site.it.new_client(home=tmp_path).scope("user:1").remember("A new passport", kind="episodic")

    assert site.served() == {since.id}


JOINING = ebbtide.Extensions(strategies={"join": lambda sources: " + ".join(each.text for each in sources)})


@pytest.fixture
def mixed(site):
    """The site with two conclusions that outlast the secret: one has a strategy, and one needs a proposal."""
    site.it.stop_workers()
    site.it.start_worker(JOINING)
    sources = [site.secret, site.bystander]
    site.memory.remember("X123 is in a drawer", sources=sources, strategy="join", detect=False)
    site.memory.remember("X123 is at home", sources=sources, detect=False)
    site.memory.settle(WAIT_S)
    return site


def conclusions(site):
    site.memory.settle(WAIT_S)
    written = [each.text for each in site.memory.list() if each.strategy]
    return written, [
        (each.action, each.memory_id, each.detail["sources"]) for each in site.memory.proposals()
    ]


@pytest.mark.parametrize("backed_up", ["before the retraction", "in its undo window"])
def test_a_restore_loses_no_regeneration_and_no_proposal(mixed, backed_up):
    if backed_up == "before the retraction":
        mixed.back_up()
    mixed.it.stop_workers()
    retraction = mixed.memory.retract(mixed.secret)
    if backed_up == "in its undo window":
        mixed.back_up()
    mixed.it.start_worker(JOINING)
    counts = retraction.wait(WAIT_S).counts
    before = conclusions(mixed)
    assert (before[0], len(before[1])) == ([mixed.bystander.text], 1)
    mixed.restore()

    assert mixed.served() == {mixed.bystander.id}
    mixed.it.start_worker(JOINING)

    assert (retraction.wait(WAIT_S).counts, conclusions(mixed)) == (counts, before)


def test_a_regenerated_conclusion_that_was_retracted_is_not_written_again_after_a_restore(mixed):
    mixed.back_up()
    first = mixed.memory.retract(mixed.secret)
    [again] = first.wait(WAIT_S).regenerated.values()
    second = mixed.memory.retract(again)
    second.wait(WAIT_S)
    mixed.restore()
    mixed.it.start_worker(JOINING)

    for each in (second, first):
        each.wait(WAIT_S)

    assert (conclusions(mixed)[0], mixed.served()) == ([], {mixed.bystander.id})


@pytest.mark.parametrize("where", ["beside the workers' ledger", "elsewhere, before a night"])
def test_a_revoked_token_stays_revoked(site, command, tmp_path, where):
    (_, revoked), (_, kept) = (tokens.create(site.it.rt, name, "agent", ["*"]) for name in ("old", "new"))
    site.back_up()
    if where == "elsewhere, before a night":
        command(site.it.options | {"home": tmp_path}, "token", "revoke", "old")
        site.memory.maintain()
    else:
        command(site.it.options, "token", "revoke", "old")
    site.restore()

    rt = runtime_of(site.it.client)

    assert (tokens.authenticate(rt, revoked), tokens.authenticate(rt, kept).name) == (None, "new")
    assert command(site.it.options, "ledger", "show").out.count("revoked") == 1


def test_no_receipt_is_issued_for_work_that_a_restore_took_back(install):
    site = install()
    memory = site.scope()
    memory.remember("A note", kind="episodic")
    retraction = memory.retract_all()
    progress.commit(site.rt, UUID(retraction.id))

    with pytest.raises(ebbtide.WorkFailed, match="restored in the middle"):
        receipts.issue(site.rt, progress.load(site.rt, UUID(retraction.id)))

    assert (retraction.receipt, len(site.rows("SELECT FROM scope_name"))) == (None, 1)
