"""Keep measurements, so that a ladder can grow without its old rungs being measured again."""

from collections import Counter, deque
from collections.abc import Hashable, Sequence
from concurrent.futures import Future

from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from compare.verdicts.measurement import Measured, Method, Sides, measure
from limitcore.engine import waiting
from limitcore.engine.executor import thread_count


class Ledger:
    """The measurements of one algorithm against one claim, by check and by rung."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Measured] = {}

    def measured(
        self, comparisons: Sequence[Comparison], ladder: Ladder, replicas: Sequence[int], seed: int
    ) -> list[list[Measured]]:
        """Give each comparison's measurements, and take only those that are not known yet.

        A rung is known by its size and its replicas, so one that has gained replicas is new.
        """
        keys: list[list[Hashable]] = []
        tasks: deque[tuple[Hashable, Future[Measured]]] = deque()
        alike: Counter[Hashable] = Counter()  # A user may give two quantities one name.
        workers = thread_count(None)
        with waiting.threads(workers) as pool:
            for comparison in comparisons:
                method = Method.of(comparison)
                alike[comparison.identity] += 1
                check = (comparison.identity, alike[comparison.identity], _nearly(method))
                keys.append([(check, *rung) for rung in zip(ladder.sizes, replicas, strict=True)])
                if comparison.is_of_a_mean:  # Its allowances depend on the other rungs.
                    claims = zip(keys[-1], comparison.expected, strict=True)
                    keys[-1] = [(*each, comparison.is_exact) for each in claims]
                for rung, key in enumerate(keys[-1]):
                    if key not in self._entries:
                        # Only this thread works out the sides, since that may simulate the limit.
                        sides = Sides.of(comparison, rung, ladder.sizes[rung])
                        tasks.append((key, pool.submit(measure, sides, method, seed)))
                    self._collect(tasks, leaving=2 * workers)
            self._collect(tasks, leaving=0)
        return [[self._entries[key] for key in own] for own in keys]

    def _collect(self, tasks: deque[tuple[Hashable, Future[Measured]]], leaving: int) -> None:
        while len(tasks) > leaving:
            key, task = tasks.popleft()
            waiting.until_done([task])
            self._entries[key] = task.result()


def _nearly(method: Method) -> Method:
    """Round the units, which a simulated limit gives a little differently each time."""
    unit, least = (float(f"{x or 0:.2g}") for x in (method.gauge.unit, method.gauge.least_unit))
    return method._replace(gauge=method.gauge._replace(unit=unit, least_unit=least))
