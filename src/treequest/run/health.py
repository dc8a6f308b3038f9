"""Which actions are worth calling: one that keeps failing is rested, and tried again later."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass

logger = logging.getLogger("treequest")

FIRST_REST, LONGEST_REST = 8, 128  # in other actions' calls
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0  # in seconds, when every action is resting
GRACE = 30.0  # seconds for which actions that have never answered are held to a few calls, when none has


@dataclass
class _Action:
    successes: int = 0
    failures: int = 0  # before the present streak
    streak: int = 0
    in_flight: int = 0
    rest: int = FIRST_REST
    due: int | None = None  # while resting: the count of calls at which it may be tried again
    last_call: int = 0
    accepted: float = math.inf  # the calls that were still under way when it last stopped working
    recovery: int = 0  # successes since then

    @property
    def width(self) -> float:
        """How many calls it may have at once. A rate-limited server refuses the rest, and each refusal costs a call."""
        # From what the server was seen to take, slowly at first; after a plain outage, doubling.
        return self.accepted + ((self.recovery / 16) ** 3 if self.accepted else 1 + self.recovery)

    def has_stopped_working(self) -> bool:
        """Whether the streak is too long to be bad luck. Some actions fail every other call and are still of use."""
        usual_rate = (self.failures + 0.5) / (self.failures + self.successes + 5)
        return self.streak >= 3 and usual_rate**self.streak < 0.002


class Health:
    """Follows the calls of one run. Times are those of a monotonic clock."""

    def __init__(self, actions: Iterable[str], proven: set[str], budget: int, now: float) -> None:
        self._actions = {action: _Action(successes=int(action in proven)) for action in actions}
        self._stake = max(4, budget // 20)  # the calls that an action gets at once before its first answer
        self._grace_ends = now + GRACE
        self._calls = 0
        self._probes: set[str] = set()  # running trials of resting actions
        self._outage_probes = 0
        self._next_probe = 0.0
        self._paused = 0.0

    @property
    def is_outage(self) -> bool:
        return all(action.due is not None for action in self._actions.values())

    def is_hopeless(self, patience: float) -> bool:
        """Whether every action has gone on failing through `patience` seconds of pauses."""
        tried_all = self._outage_probes >= len(self._actions)
        is_idle = not any(action.in_flight for action in self._actions.values())
        return tried_all and is_idle and self._paused >= patience and self.is_outage

    def offered(self, now: float, in_round: bool) -> tuple[str, ...]:
        """The actions that the next call may use. `in_round`: holding one back would close its slots."""
        actions = self._actions
        if self.is_outage:
            idle = [name for name, action in actions.items() if not action.in_flight]
            if not idle or self._probes or now < self._next_probe:
                return ()
            return (min(idle, key=lambda name: actions[name].last_call),)
        working = [action for action in actions.values() if action.due is None]
        is_wary = len(actions) > 1 and not in_round and (now < self._grace_ends or any(a.successes for a in working))
        return tuple(name for name, action in actions.items() if self._is_ready(action, is_wary))

    def _is_ready(self, action: _Action, is_wary: bool) -> bool:
        if action.due is not None:
            return self._calls >= action.due and not action.in_flight
        if action.in_flight + 1 > action.width:
            return False
        return not is_wary or action.successes > 0 or action.in_flight + action.streak < self._stake

    def next_change(self, now: float) -> float:
        """When `offered` may change with no call having ended."""
        return min((time for time in (self._next_probe, self._grace_ends) if time > now), default=math.inf)

    def started(self, trial_id: str, name: str) -> None:
        action = self._actions[name]
        self._calls += 1
        action.in_flight += 1
        action.last_call = self._calls
        if action.due is not None:
            self._probes.add(trial_id)

    def released(self, name: str) -> None:
        self._actions[name].in_flight -= 1

    def succeeded(self, trial_id: str, name: str) -> None:
        action = self._actions[name]
        self._probes.discard(trial_id)
        # An outage says nothing of how often a working action fails.
        action.failures += action.streak if action.due is None else 1
        action.successes += 1
        action.recovery += 1
        action.streak, action.rest, action.due = 0, FIRST_REST, None
        self._outage_probes, self._paused = 0, 0.0

    def failed(self, trial_id: str, name: str, reason: str, now: float) -> None:
        action = self._actions[name]
        action.streak += 1
        if trial_id in self._probes:
            self._probes.remove(trial_id)
            if self.is_outage:
                self._outage_probes += 1
                self._paused += self._pause(self._outage_probes - 1)
            else:
                action.rest = min(2 * action.rest, LONGEST_REST)
        elif action.due is None and action.has_stopped_working():
            logger.warning("%r has failed %d times in a row and is rested: %.300s", name, action.streak, reason)
        elif action.due is None:
            return
        action.accepted, action.recovery = action.in_flight, 0
        action.due = self._calls + action.rest
        if self.is_outage:
            self._next_probe = now + self._pause(self._outage_probes)

    def _pause(self, probes: int) -> float:
        """The pause doubles once each action has been tried, and is shared among them."""
        count = len(self._actions)
        return min(LONGEST_PAUSE, FIRST_PAUSE * 2.0 ** min(probes // count, 10)) / count
