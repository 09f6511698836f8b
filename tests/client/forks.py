"""A program that forks before it has used its client, just after its first write, and after it has waited."""

import asyncio
import faulthandler
import os
import sys

import ebbtide

PATIENCE_S = 150

client, twin = ebbtide.Client(), ebbtide.AsyncClient()
memory = client.scope("forked")


def use(text):
    note = memory.remember(text, kind="episodic")
    assert asyncio.run(twin.scope("forked").get(note)).text == text
    assert memory.retract(note).wait(PATIENCE_S).erased == [note.id]
    assert client._session.dispatcher.count_workers()


def fork(text):
    if child := os.fork():
        return child
    faulthandler.dump_traceback_later(PATIENCE_S, exit=True)
    use(text)
    sys.exit()  # Not `os._exit`: the client's exit handler must leave the parent's connections alone.


def backend():
    with client._session.runtime().db.connect() as sql:
        return sql.value("SELECT pg_backend_pid()")


children = [fork("Unused")]
memory.remember("First", kind="episodic")
children.append(fork("Connecting"))
use("Before")
before = backend()
children.append(fork("Connected"))
assert [os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in children] == [0, 0, 0]
assert backend() == before
use("After")
print([each.text for each in memory.list()])
