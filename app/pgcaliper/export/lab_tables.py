"""An experiment's tables, which the report, the window and the terminal share."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from pgcaliper.export.document import Column, Table
from pgcaliper.export.prose import capitalised
from pgcaliper.model.experiments import Comparison, Experiment, LabConfiguration, LoadCharacteristics
from pgcaliper.model.units import human_number, human_size, percent

_COUNTS = {
    "Reads": "reads_per_transaction",
    "Disk reads": "disk_reads_per_transaction",
    "CPU, ms": "cpu_ms_per_transaction",
    "Latency, ms": "latency_ms",
}
_LIKENESS: dict[str, tuple[str, Callable[[float], str]]] = {
    "write_share": ("Transactions that write", percent),
    "rows_per_transaction": ("Rows read in a transaction", human_number),
    "reads_per_transaction": ("Reads for a transaction", human_number),
    "disk_reads_per_transaction": ("The host's disk reads for a transaction", human_number),
    "reads_at_four_times": ("Reads left with 4 times the buffers (modelled)", percent),
    "data_to_buffers": ("Data, as a multiple of the buffers", human_number),
    "busy": ("Active sessions", human_number),
    "idle": ("Idle connections", human_number),
}


def lab_tables(experiment: Experiment) -> dict[str, Table]:
    """By title, those for which there is something to show."""
    configurations = [config for config in experiment.configurations if config.tps]
    if not configurations:
        return {}
    columns = (
        Column("Configuration", 30, "name"),
        Column("TPS", 12, "number"),
        Column("Change (95% interval)", 31, "number"),
    )
    rows = tuple(_throughput(config, experiment.comparisons) for config in configurations)
    tables = {"Throughput": Table((*columns, Column("Verdict", 27)), rows)}
    if counts := _counts(configurations):
        tables["For each transaction"] = counts
    if all(config.page_tables for config in configurations):
        sizes = tuple((config.name, human_size(fmean(config.page_tables))) for config in configurations)
        tables["Page tables"] = Table((Column("Configuration", 30, "name"), Column("Size", 70)), sizes)
    if experiment.real_load and experiment.lab_load:
        tables["How like the real load"] = _likeness(experiment.real_load, experiment.lab_load)
    return tables


def _throughput(config: LabConfiguration, comparisons: Sequence[Comparison]) -> tuple[str, ...]:
    comparison = next((each for each in comparisons if each.name == config.name), None)
    mean = human_number(config.mean_tps)
    if not comparison:
        return config.name, mean, "", "Baseline" if comparisons else "Too few rounds to tell"
    return config.name, mean, change_with_interval(comparison), capitalised(comparison.outcome)


def change_with_interval(comparison: Comparison) -> str:
    if not math.isfinite(comparison.low + comparison.high):
        return f"{signed(comparison.ratio)} (no interval)"
    return f"{signed(comparison.ratio)} ({signed(comparison.low)} to {signed(comparison.high)})"


def signed(ratio: float) -> str:
    digits = 1 if abs(ratio - 1) < 0.1 else 0
    return f"{ratio - 1:+z,.{digits}%}".replace("-", "−")


def _counts(configurations: Sequence[LabConfiguration]) -> Table | None:
    known = {title: name for title, name in _COUNTS.items() if all(getattr(config, name) for config in configurations)}
    rows = tuple(
        (config.name, *(human_number(fmean(getattr(config, name))) for name in known.values()))
        for config in configurations
    )
    return (
        Table((Column("Configuration", 30, "name"), *(Column(title, 17.5, "number") for title in known)), rows)
        if known
        else None
    )


def _likeness(real: LoadCharacteristics, lab: LoadCharacteristics) -> Table:
    rows = tuple(
        (label, *("–" if value is None else show(value) for value in (getattr(real, name), getattr(lab, name))))
        for name, (label, show) in _LIKENESS.items()
    )
    return Table((Column("", 56, "name"), Column("The server", 22, "number"), Column("The lab", 22, "number")), rows)
