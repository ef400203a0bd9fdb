"""What a call in a worker says of its progress, before it has a result."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

Listener = Callable[[object], None]
"""It hears each report, and then None when a call that has made any is over."""


class Report(NamedTuple):
    """In the pipe, this tells one from a result."""

    content: object


listener = ContextVar[Listener]("listener", default=lambda content: None)
"""In a worker, it sends to the parent."""


def send(content: object) -> None:
    listener.get()(content)


@contextlib.contextmanager
def heard_by(new_listener: Listener) -> Iterator[None]:
    """For the calls in the `with` block, and in the tasks that it starts."""
    token = listener.set(new_listener)
    try:
        yield
    finally:
        listener.reset(token)
