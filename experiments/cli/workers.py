"""The processes, or the Dask cluster, on which a command simulates."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import InputError

MAX_WORKERS = 1024


@contextmanager
def executor_for(workers: int | None, scheduler: str | None) -> Iterator[Executor | None]:
    """The executor that `--workers` or `--scheduler` asks for."""
    if workers is not None and scheduler is not None:
        raise InputError("give --workers or --scheduler, not both")
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs the dask extra: pip install '.[dask]'") from None
        try:
            client = Client(scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif workers is not None:
        count = whole_number("workers", workers, most=MAX_WORKERS)
        # A forked child would inherit Qiskit's threads in an unknown state.
        pool = _Workers(count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            yield pool
        except BaseException:
            # A worker may be far from the end of its block, and its result is no longer wanted.
            for worker in multiprocessing.active_children():
                worker.kill()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


class _Workers(ProcessPoolExecutor):
    """Processes that leave Ctrl-C to their parent. They start in `submit`, and inherit that."""

    def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            return super().submit(*arguments, **keywords)
        finally:
            signal.signal(signal.SIGINT, handler)


def _start_worker() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
