"""Ebbtide beside LangGraph's store and mem0, in one run: make bench. Each part's module has its method."""

import argparse
import os
import platform
import subprocess
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import alone, callers, conversation, footprint, night, reading, startup, writing
from benchmarks.speed.results import Results
from benchmarks.speed.stores import SEED_SCOPES, Stores, note
from ebbtide import connection
from ebbtide.local.files import make_folder
from ebbtide.settings import Settings


def _night(stores: Stores, results: Results) -> None:
    stores.stop()  # It starts servers of its own.
    figures = night.measure(*stores.options.night_scopes)
    today, released = figures["today"], figures["released"]
    results.run["night"] = figures
    shown = ("scopes", "seconds", "ms_a_scope", "steps_s", "scrub_s", "indexing_s", "activities")
    sides = {"now": today, night.RELEASED: released}
    results.figures("a night", {name: {each: side[each] for each in shown} for name, side in sides.items()})
    results.row(
        f"a night over {today['scopes']:,} due scopes",
        f"{night.RELEASED}, over {released['scopes']:,}",
        {"times faster a scope": figures["times_faster"]},
        at_least=5,
    )


# Parts that only read come before those that write, which make the scopes a little larger.
PARTS = {
    "import": writing.bulk_import,
    "include": reading.include,
    "startup": startup.run,
    "no-writes": reading.no_writes,
    "first": reading.first,
    "callers": callers.run,
    "million": reading.million,
    "memory": footprint.run,
    "conversation": conversation.run,
    "writes": writing.writes,
    "night": _night,
    "alone": alone.run,
}
_ON_REQUEST = ("alone",)
_OF_THE_MILLION = {"million", "memory"}
_FILLS = """The stores hold copies of ten scopes that were really written. Unlike real writes, copies share texts and
times, leave no dead rows or audit trail, and have their keyword and HNSW indexes built at the end. The peers'
repeated vectors have noise added, and mem0's history file is empty."""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, usual = parser.add_argument, [name for name in PARTS if name not in _ON_REQUEST]
    add("--part", nargs="+", choices=PARTS, default=usual, metavar="NAME", help=f"any of {', '.join(PARTS)}")
    add("--scope-size", type=int, default=1_000, help="memories a scope")
    add(
        "--sizes",
        type=int,
        nargs=2,
        default=[10_000, 100_000],
        help="memories in the two stores beside the peers",
    )
    add("--million", type=int, default=1_000_000, help="memories in the largest store")
    add("--visits", type=int, default=10_000, help="scopes in the largest store")
    add(
        "--night-scopes",
        type=int,
        nargs=2,
        default=[10_000, 1_000],
        help="due scopes now, and for the release",
    )
    add("--only", choices=("small", "large"), help="where a part measures both sizes, measure this one")
    add("--calls", type=int, default=200, help="timed calls for each figure")
    add("--no-mem0", action="store_true", help="leave mem0 out")
    add("--release", default="3cf90cc", help="the commit to compare the start with")
    add("--home", type=Path, help="keep the stores here, and their servers running, for the next run")
    add("--refill", action="store_true", help="fill the kept stores again, without earlier runs' writes")
    add("--stop", action="store_true", help="stop the servers in --home, and measure nothing")
    add("--json", type=Path, help="where to save the figures, if not in the folder for temporary files")
    options = parser.parse_args()
    (small, large), size = options.sizes, options.scope_size
    if size < 1 or options.calls < 1 or not SEED_SCOPES * size <= small < large < options.million:
        parser.error(f"The sizes must rise, from at least {SEED_SCOPES} scopes up to --million.")
    if not 0 < options.million - large <= (options.visits - large // size) * size:
        parser.error("--visits is too few scopes to hold --million memories.")
    if min(options.night_scopes) < 100:
        parser.error("--night-scopes must be at least 100.")
    if options.stop and not options.home:
        parser.error("--stop needs --home.")
    if not connection.is_local(Settings.load()):
        parser.error("Unset the EBBTIDE_*_URL settings. The benchmark writes only to servers of its own.")
    return options


def _measure(stores: Stores, options: argparse.Namespace) -> None:
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True).stdout
    run = {
        "commit": commit.strip(),
        "machine": {"cores": os.cpu_count(), "python": platform.python_version()},
        "options": {name: value for name, value in vars(options).items() if name not in ("home", "json")},
        "run_on_these_stores": stores.claim_home(),
        "fills": " ".join(_FILLS.split()),
        "parts": {},
    }
    path = options.json or Path(tempfile.gettempdir(), time.strftime("ebbtide-speed-%Y%m%d-%H%M%S.json"))
    results, failed = Results(path, run), []
    results.save()
    if options.refill:
        stores.forget_fills()
    if _OF_THE_MILLION.intersection(options.part):
        stores.require_room(options.million)
    for name in filter(options.part.__contains__, PARTS):
        note(name)
        started, stores.filling_s = time.monotonic(), 0
        try:
            if name not in _OF_THE_MILLION:
                stores.stop_million()
            PARTS[name](stores, results)
        except Exception:  # One part's failure must not cost the others their figures.
            traceback.print_exc()
            failed.append(name)
        finally:
            stores.close_clients()
        run["parts"][name] = {
            "seconds": round(time.monotonic() - started),
            "of_which_filling": round(stores.filling_s),
            "load": round(os.getloadavg()[0], 1),
            "failed": name in failed,
        }
        results.save()
    results.show()
    print(f"\n{_FILLS}\nSaved in {path}")
    if failed:
        raise SystemExit(f"These parts failed: {', '.join(failed)}")


def main() -> None:
    options = _options()
    with ExitStack() as cleanup:
        folder = options.home or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        if not options.home:
            folder.chmod(0o711)  # Under root, Postgres runs as another user.
        make_folder(folder.resolve(), 0o711)
        stores = Stores(folder.resolve(), options)
        if options.stop or not options.home:
            cleanup.callback(stores.stop)
        if not options.stop:
            _measure(stores, options)


if __name__ == "__main__":
    main()
