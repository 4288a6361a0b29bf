"""Calls from one worker to the actors of others, over Dask's own connections.

As results of tasks, the same messages would be a task for each pair of workers, and the scheduler would
take longer than the training.
"""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from typing import Any, NamedTuple

from embeddings.training.workers import TICK


class Peer(NamedTuple):
    address: str
    key: str  # of its actor


def this_worker() -> Any:
    from dask.distributed import get_worker

    return get_worker()


def call_peers(
    worker: Any, method: str, arguments: Mapping[Peer, tuple[Any, ...]], tick: Callable[[], None]
) -> None:
    """All at once. `tick` is called often while it waits, which it may end by raising."""
    from distributed.protocol import to_serialize

    async def call(peer: Peer) -> None:
        packed = list(map(to_serialize, arguments[peer]))
        reply = await worker.rpc(peer.address).actor_execute(actor=peer.key, function=method, args=packed)
        if reply["status"] != "OK":
            raise reply["exception"]

    calls = [asyncio.run_coroutine_threadsafe(call(peer), worker.loop.asyncio_loop) for peer in arguments]
    try:
        while wait(calls, TICK).not_done:
            tick()
        for each in calls:
            each.result()
    finally:
        for each in calls:
            each.cancel()
