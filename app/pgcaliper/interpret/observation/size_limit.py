"""Keeps an observation small enough to be saved."""

from msgspec.structs import replace

from pgcaliper.model.observation import MAX_SAMPLE_VALUES, Observation
from pgcaliper.model.series import PoolSeries


def within_size_limit(observation: Observation) -> Observation:
    """Leaves out the series of single pools, the quietest first, until the rest fits. Every sample stays."""
    # The times are a column too.
    room = MAX_SAMPLE_VALUES // max(len(observation.times), 1) - 1
    if len(observation.series) <= room or not observation.pools:
        return observation

    def activity(pool: int) -> list[float]:
        figures = PoolSeries.WAITING, PoolSeries.BUSY
        return [sum(filter(None, observation.series.get(figure.of(pool), ()))) for figure in figures]

    series, left_out = dict(observation.series), 0
    for pool in sorted(range(len(observation.pools)), key=activity):
        if len(series) <= room:
            break
        for figure in PoolSeries:
            series.pop(figure.of(pool), None)
        left_out += 1
    note = (
        f"To keep the assessment small enough to save, the quietest {left_out} of {len(observation.pools)} pools have "
        "no figures of their own. They count in the pooler's totals."
    )
    return replace(observation, series=series, notes=(*observation.notes, note))
