"""Extensions whose errors quote content. The worker of these tests' own stack loads them."""

import threading

import ebbtide

ERRORS = {
    "value": ValueError,
    "ours": ebbtide.Refused,
    "stop": StopIteration,
    "exit": SystemExit,
    "outage": ConnectionError,
}


def _raise(error):
    raise error


class Quoting:
    """Fails in a scope whose name is `ERROR:anything`, and quotes that name."""

    name = "quoting"

    def __init__(self):
        self._been_down = set()

    def evict(self, scope, ids):
        error = ERRORS.get(scope.partition(":")[0])
        if error and scope not in self._been_down:
            if error is ConnectionError:
                self._been_down.add(scope)
            helper = threading.Thread(target=_raise, args=[RuntimeError(scope)])
            helper.start()
            helper.join()
            raise error(scope) from KeyError(scope)

    def restore(self, scope, memories):
        pass

    def verify(self, scope, ids):
        return []


extensions = ebbtide.Extensions(
    sinks=[Quoting()],
    strategies={
        "raises": lambda sources: _raise(ValueError(sources[0].text)),
        "babbles": lambda sources: {sources[0].text: sources[0].text},
    },
)
