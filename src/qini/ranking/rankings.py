"""The rows of a report, ranked by each key that it needs."""

from collections.abc import Iterable

from qini.core.arrays import Array
from qini.core.results import Binned
from qini.data.outcomes import premiums, relativity_ranks
from qini.data.records import Records
from qini.ranking.formulas import per_premium
from qini.ranking.judge import Judge, Ranked
from qini.ranking.report import Model


class Rankings:
    def __init__(self, records: Records, value: Array) -> None:
        """Checks the columns other than the outcome, `value`."""
        self._records, self._rows, self._part = records, records.rows(value), records.design().part()
        premium = records.sample.column("premium")
        self._prices = None if premium is None else premiums(records, premium.name)
        self._scores = [records.numbers(name) for name in records.sample.named("score")]

    def score(self, place: int) -> Ranked:
        return Ranked(self._scores[place].values, self._rows, self._part)

    def outcome(self) -> Ranked:
        return Ranked(self._rows.value, self._rows, self._part)

    def relativity(self, place: int) -> Ranked:
        assert self._prices is not None
        ranks = relativity_ranks(self._records, self._scores[place].name, self._prices)
        return Ranked(ranks, per_premium(self._rows, self._prices), self._part)

    def binned(self, judge: Judge, outcome: str, models: dict[str, Model]) -> Iterable[tuple[str, Binned]]:
        return ()
