"""The same client for asyncio. Each method runs its synchronous twin on the client's own threads."""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar
from uuid import UUID

from ebbtide.client.cache import Cache
from ebbtide.client.everywhere import RetractionEverywhere
from ebbtide.client.retraction import Retraction
from ebbtide.client.scope import Scope
from ebbtide.client.sync import Client
from ebbtide.client.waiting import Threads
from ebbtide.core.runtime import Clock

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_ITEMS_PER_HOP = 100


class Items(Generic[T]):
    """Use it with `async for`, or await it for a list."""

    def __init__(self, threads: Threads, start: Callable[[], Iterator[T]]) -> None:
        self._threads, self._start = threads, start

    async def __aiter__(self) -> AsyncIterator[T]:
        items = await self._threads.call(self._start)
        while some := await self._threads.call(lambda: list(islice(items, _ITEMS_PER_HOP))):
            for item in some:
                yield item

    def __await__(self) -> Generator[Any, None, list[T]]:
        return self._threads.call(lambda: list(self._start())).__await__()


def _awaitable(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        threads: Threads = self._sync._session.threads
        if steps := getattr(method, "steps", None):
            result: R = await threads.follow(steps(self._sync, *args, **kwargs))
            return result
        return await threads.call(partial(method, self._sync, *args, **kwargs))

    return twin


def _iterable(method: Callable[Concatenate[Any, P], Iterator[T]]) -> Callable[Concatenate[Any, P], Items[T]]:
    @wraps(method)
    def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Items[T]:
        return Items(self._sync._session.threads, lambda: method(self._sync, *args, **kwargs))

    return twin


class AsyncRetraction:
    """Its attributes are those of `Retraction`, and each is one short, blocking read."""

    def __init__(self, sync: Retraction) -> None:
        self._sync = sync

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sync, name)

    undo = _awaitable(Retraction.undo)
    retry = _awaitable(Retraction.retry)
    wait = _awaitable(Retraction.wait)


def _handle(
    method: Callable[Concatenate[Any, P], Retraction],
) -> Callable[Concatenate[Any, P], AsyncRetraction]:
    @wraps(method)
    def wrapped(sync: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncRetraction:
        return AsyncRetraction(method(sync, *args, **kwargs))

    return wrapped


class AsyncRetractionEverywhere:
    """The same for `RetractionEverywhere`."""

    def __init__(self, sync: RetractionEverywhere) -> None:
        self._sync = sync

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sync, name)

    @property
    def retractions(self) -> list[AsyncRetraction]:
        return list(map(AsyncRetraction, self._sync.retractions))

    undo = _awaitable(RetractionEverywhere.undo)
    wait = _awaitable(RetractionEverywhere.wait)


def _everywhere(
    method: Callable[Concatenate[Any, P], RetractionEverywhere],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, AsyncRetractionEverywhere]]:
    awaitable = _awaitable(method)

    @wraps(method)
    async def twin(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncRetractionEverywhere:
        return AsyncRetractionEverywhere(await awaitable(self, *args, **kwargs))

    return twin


class AsyncCache:
    def __init__(self, sync: Cache) -> None:
        self._sync = sync

    set = _awaitable(Cache.set)
    get = _awaitable(Cache.get)
    entry = _awaitable(Cache.entry)


class AsyncScope:
    def __init__(self, sync: Scope) -> None:
        self._sync = sync
        self.cache = AsyncCache(sync.cache)

    @property
    def id(self) -> str | None:
        return self._sync.id

    observe = _awaitable(Scope.observe)
    remember = _awaitable(Scope.remember)
    remember_many = _awaitable(Scope.remember_many)
    settle = _awaitable(Scope.settle)
    update = _awaitable(Scope.update)
    close = _awaitable(Scope.close)
    reopen = _awaitable(Scope.reopen)
    feedback = _awaitable(Scope.feedback)
    forget = _awaitable(Scope.forget)
    restore = _awaitable(Scope.restore)
    recall = _awaitable(Scope.recall)
    find = _awaitable(Scope.find)
    audit_context = _awaitable(Scope.audit_context)
    get = _awaitable(Scope.get)
    list = _iterable(Scope.list)
    why = _awaitable(Scope.why)
    history = _awaitable(Scope.history)
    lineage = _awaitable(Scope.lineage)
    forgotten = _iterable(Scope.forgotten)
    audit = _iterable(Scope.audit)
    retract = _awaitable(_handle(Scope.retract))
    retract_all = _awaitable(_handle(Scope.retract_all))
    proposals = _awaitable(Scope.proposals)
    approve = _awaitable(Scope.approve)
    reject = _awaitable(Scope.reject)
    set_policy = _awaitable(Scope.set_policy)
    policy = _awaitable(Scope.policy)
    maintain = _awaitable(Scope.maintain)
    review = _awaitable(Scope.review)


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, *, clock: Clock | None = None, **settings: Any) -> None:
        self._sync = Client(clock=clock, **settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def scope(
        self, name: str | None = None, *, id: str | UUID | None = None, include: Iterable[str] | None = None
    ) -> AsyncScope:
        return AsyncScope(self._sync.scope(name, id=id, include=include))

    def retractions(self, *, state: Any = None, ref: str | None = None) -> Items[AsyncRetraction]:
        return Items(
            self._sync._session.threads,
            lambda: map(AsyncRetraction, self._sync.retractions(state=state, ref=ref)),
        )

    close = _awaitable(Client.close)
    scopes = _iterable(Client.scopes)
    maintain = _awaitable(Client.maintain)
    scrub = _awaitable(Client.scrub)
    reindex = _awaitable(Client.reindex)
    retraction = _awaitable(_handle(Client.retraction))
    retract_everywhere = _everywhere(Client.retract_everywhere)
    retraction_everywhere = _everywhere(Client.retraction_everywhere)
