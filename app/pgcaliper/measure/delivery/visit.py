"""One side of a comparison: the period that is compared, and the amounts in each of its samples."""

import functools
from typing import Self

import numpy as np

from pgcaliper.interpret.diagnosis.shares import active_column, sessions_sampled
from pgcaliper.interpret.observation.database_time import (
    FEWEST_SESSIONS_SAMPLED,
    counted_read_share,
    counters_are_current,
    divided_time,
)
from pgcaliper.interpret.observation.warm_up import warm_up
from pgcaliper.interpret.observation.window import Window
from pgcaliper.interpret.workload import transactions_per_second
from pgcaliper.measure.delivery.intervals import Floats, Measured, ratio_of_sums
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import Period
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit, milliseconds

SHORTEST_PEAK = 30
"""Seconds. A shorter peak is a passing stall or burst, and the whole period is compared instead."""


class ComparedVisit:
    """Any series may be missing. A figure that needs one is then None."""

    def __init__(self, assessment: Assessment, observation: Observation) -> None:
        self.assessment, self.facts = assessment, assessment.facts
        self.period = _period(assessment, observation)
        self.window = Window(observation.between(self.period.start, self.period.end))
        self.seconds = self.window.column(Series.SECONDS)

    @classmethod
    def at_work(cls, assessment: Assessment) -> Self | None:
        observation = assessment.observation
        if not observation or not observation.times or assessment.facts.flag("workload.idle"):
            return None
        visit = cls(assessment, observation)
        return visit if visit.window.seconds > 0 else None

    def amounts(self, series: Series, unit: Unit | None = None) -> Floats:
        """What a rate came to in each sample."""
        return self.window.column(series, unit) * self.seconds

    @functools.cached_property
    def transactions(self) -> Floats:
        """In each sample, scaled to the TPS that the assessment states, which leaves out the server's own."""
        rate = transactions_per_second(self.window)
        if rate and rate == self.window.mean(Series.POOLER_TRANSACTIONS):
            return self.amounts(Series.POOLER_TRANSACTIONS)
        ended = self.window.mean(Series.COMMITS, Series.ROLLBACKS)
        scale = rate / ended if rate is not None and ended else np.nan
        return (self.amounts(Series.COMMITS) + self.amounts(Series.ROLLBACKS)) * scale

    def per_second(self, amounts: Floats) -> Measured | None:
        return ratio_of_sums(amounts, self.seconds)

    def per_transaction(self, series: Series, factor: float = 1) -> Measured | None:
        return ratio_of_sums(self.amounts(series) * factor, self.transactions)

    @functools.cached_property
    def sampled_time(self) -> Floats:
        return active_column(self.window) * self.seconds

    @functools.cached_property
    def well_sampled(self) -> bool:
        return sessions_sampled(self.window) >= FEWEST_SESSIONS_SAMPLED

    @functools.cached_property
    def database_ms(self) -> Floats:
        # On a nearly idle server, taking off pgcaliper's own time can leave none, which is no latency of zero.
        if self.window.mean(Series.DATABASE_TIME) and counters_are_current(self.window):
            return self.amounts(Series.DATABASE_TIME) * milliseconds(1)
        return self.sampled_time * (milliseconds(1) if self.well_sampled else np.nan)

    @functools.cached_property
    def latency(self) -> Measured | None:
        return ratio_of_sums(self.database_ms, self.transactions)

    @functools.cached_property
    def pooler_wait_ms(self) -> Floats:
        waits = self.window.column(Series.POOLER_WAIT, Unit.MILLISECONDS)
        return waits * self.amounts(Series.POOLER_TRANSACTIONS)

    @functools.cached_property
    def miss_ratio(self) -> Measured | None:
        misses = self.amounts(Series.BUFFER_READS)
        return ratio_of_sums(misses, misses + self.amounts(Series.BUFFER_HITS))

    @functools.cached_property
    def waits(self) -> dict[WaitClass, Measured]:
        """Milliseconds for each transaction."""
        if not (latency := self.latency):
            return {}
        shares = divided_time(self.window)
        waits = {each: Measured(share.value, (share.low, share.high)).times(latency) for each, share in shares.items()}
        sampled = shares.get(WaitClass.READS)
        if self.counted_read_time and (sampled is None or sampled.value == counted_read_share(self.window)):
            waits[WaitClass.READS] = self.counted_read_time
        return waits

    @functools.cached_property
    def counted_read_time(self) -> Measured | None:
        if counted_read_share(self.window) is None:
            return None
        return self.per_transaction(Series.READ_TIME, milliseconds(1))


def _period(assessment: Assessment, observation: Observation) -> Period:
    """The time range that the advice rests on, without a warm-up at its start unless the user chose it."""
    time_range = assessment.time_range
    if time_range and time_range.chosen:
        return Period(time_range.start, time_range.end, "peak" if time_range.within else "chosen")
    if time_range and time_range.end - time_range.start >= SHORTEST_PEAK:
        period = Period(time_range.start, time_range.end, "peak")
    else:
        first_length = next(iter(observation.series.get(Series.SECONDS, ())), None) or observation.interval
        period = Period(observation.times[0] - first_length, observation.times[-1], "whole")
    warming = warm_up(observation, assessment.server_started)
    if warming and period.start <= warming.end < period.end:
        return Period(warming.end, period.end, "after-warm-up")
    return period
