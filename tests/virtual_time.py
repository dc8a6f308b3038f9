"""Event loops whose clock jumps to the next timer, so that an hour's outage takes no time and load changes nothing."""

import asyncio
import selectors

import treequest as tq

LONGEST = 20_000  # virtual seconds; a search that takes longer has stalled


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        events = super().select(0)
        if not events and timeout != 0:
            assert timeout is not None and self.now < LONGEST, "it has stalled"
            self.now += timeout
        return events


class VirtualLoop(asyncio.SelectorEventLoop):
    """For async functions only: it does not wait for threads."""

    def __init__(self):
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now


def now():
    return asyncio.get_running_loop().time()


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def search(*arguments, **options):
    return run(tq.asearch(*arguments, **options))


def search_many(*arguments, **options):
    return run(tq.asearch_many(*arguments, **options))


def taking(seconds, function):
    """A plain function as an async one that takes so long."""

    async def timed(*arguments):
        await asyncio.sleep(seconds)
        return function(*arguments)

    return timed


def counted(function, seconds):
    """As `taking`, and it counts its `calls` and how many ran at once."""

    async def gauge(*arguments):
        gauge.calls += 1
        gauge.at_once += 1
        gauge.most_at_once = max(gauge.most_at_once, gauge.at_once)
        try:
            await asyncio.sleep(seconds)
            return function(*arguments)
        finally:
            gauge.at_once -= 1

    gauge.calls = gauge.at_once = gauge.most_at_once = 0
    return gauge
