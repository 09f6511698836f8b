"""The demo: a made-up application, the stage that it runs on, and its story."""

from ebbtide.cli.output import note, show
from ebbtide.cli.stack import local_settings


def demo() -> None:
    """Tell one story of remembering and retracting, on the local stack."""
    from concurrent.futures import ThreadPoolExecutor

    from ebbtide import logs
    from ebbtide.cli.demo import stage, story
    from ebbtide.local.stack import SERVICES, Stack

    settings = local_settings()
    logs.configure(settings)
    stack = Stack(settings)
    stack.up([name for name in SERVICES if name != "worker"], on_progress=note)
    note("Loading the models, which are downloaded on first use")
    with ThreadPoolExecutor(1) as background:
        with stage.staged(settings.home.expanduser().resolve(), stack.connection() or {}) as client:
            # The story has a worker of its own. The stack's is for what the user tries next.
            whole_stack = background.submit(stack.up)
            story.tell(client)
        whole_stack.result()
    show(
        "\nThe demo had a database of its own, and left your memories alone.",
        "The local stack is still running, so that the link works. Stop it with `ebbtide down`.",
        'Try it yourself: ebbtide remember "I like tea" --scope me',
    )
