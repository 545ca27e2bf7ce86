"""`Workers` on Dask distributed. Nothing imports this module without `--scheduler`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.workers import R, Workers, in_order

CONNECT_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Cluster(Workers):
    client: Any
    here: Workers

    remote = True

    def map(self, function: Callable[..., R], blocks: Iterable[Any], *shared: Any) -> Iterator[R]:
        # A task holds the shared data: unlike scattered data it is made again if its worker dies.
        held = self.client.submit(_Shared.open, _Shared(shared), pure=False)
        futures = (self.client.submit(_call, function, block, held, pure=False) for block in blocks)
        yield from in_order(futures, 4 * self.threads)

    def local(self) -> Workers:
        return self.here


class _Shared:
    """Keeps Dask from looking inside, where it would take tuples and strings for tasks and keys."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values

    def open(self) -> "_Shared":
        return self


def _call(function: Callable[..., R], block: Any, shared: _Shared) -> R:
    return function(block, *shared.values)


@contextmanager
def connect(scheduler: Any, here: Workers) -> Iterator[Cluster]:
    """Workers behind an address, or behind a Dask client, which is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise ItemgraphError("--scheduler needs Dask: install itemgraph with its `cluster` extra.") from None
    with ExitStack() as stack:
        client = scheduler
        try:
            if not isinstance(scheduler, Client):
                client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise ItemgraphError(f"No Dask scheduler with workers answers at {scheduler}: {error}") from None
        threads = sum(client.nthreads().values())
        yield Cluster(threads, here.memory, here.temp_dir, client=client, here=here)
