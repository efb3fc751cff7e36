"""The part of the checkpoints finding that is about full-page images, commit latency and spikes."""

from datetime import UTC, datetime
from statistics import median

from pgcaliper.advise.sizing import checkpoints as rule
from pgcaliper.advise.sizing import checkpoints_images as images
from pgcaliper.advise.sizing.checkpoints_images import Factor
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import Caveat, sentences
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.charts import Line, LineChart, ReferenceLine
from pgcaliper.model.checkpoints import CheckpointPattern
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect, Estimate, Quantity
from pgcaliper.model.facts import Origin
from pgcaliper.model.units import MB, MINUTE, Unit, counted, human_duration, human_number, human_size, listed, percent

REPLAY_RATES = (100 * MB, 20 * MB)
"""Bytes a second. Recovery is not measured, and depends on how many pages it must read."""
WORTH_TIMING = 0.1
"""Of database time."""


def _pattern(sizing: Sizing) -> CheckpointPattern | None:
    return sizing.facts.profile.checkpoints if sizing.facts.profile else None


def has_spikes(sizing: Sizing) -> bool:
    pattern = _pattern(sizing)
    return bool(pattern and pattern.spikes)


def image_share(sizing: Sizing) -> str:
    estimated = sizing.facts["workload.wal_image_share"].origin is Origin.INFERRED
    return f"{'about ' if estimated else ''}{percent(images.image_share(sizing))}"


def observed(sizing: Sizing) -> str:
    facts = sizing.facts
    latency = facts.number("workload.commit_latency", Unit.MILLISECONDS)
    return sentences(
        f"Full-page images were {image_share(sizing)} of the WAL." if facts.known("workload.wal_image_share") else "",
        "" if latency is None else f"Commit latency averaged {human_number(latency)} ms.",
        _spikes(sizing),
    )


def _spikes(sizing: Sizing) -> str:
    if not (pattern := _pattern(sizing)) or not pattern.spikes:
        return ""
    slower = [spike.latency_rise for spike in pattern.spikes if spike.latency_rise]
    return sentences(
        f"WAL rose {median(spike.wal_rise for spike in pattern.spikes):.1f} times after {len(pattern.spikes):,} of "
        f"{counted(pattern.checkpoints, 'checkpoint')}.",
        f"Latency rose {median(slower):.1f} times after {len(slower):,} of those." if slower else "",
    )


def chart(sizing: Sizing) -> LineChart | None:
    if not (pattern := _pattern(sizing)) or not pattern.times:
        return None
    origin = min((pattern.times[0], *pattern.starts))
    unit, length = ("Minutes", MINUTE) if pattern.times[-1] - origin > 5 * MINUTE else ("Seconds", 1)
    x = tuple((time - origin) / length for time in pattern.times)
    lines = Line("WAL", x, pattern.wal), Line("Average latency", x, pattern.latency)
    return LineChart(
        "WAL and latency around checkpoints",
        f"{unit} from {datetime.fromtimestamp(origin, UTC):%H:%M:%S} UTC",
        "Multiple of the mean",
        tuple(line for line in lines if any(line.y)),
        x_rules=tuple(ReferenceLine((start - origin) / length, "Checkpoint") for start in pattern.starts),
    )


def part_of_a_cycle_caveat(sizing: Sizing) -> Caveat | None:
    seconds = sizing.facts.number("workload.observed_seconds")
    if images.images_dominate(sizing) and seconds is not None and seconds < rule.cycle_now(sizing):
        return "medium", "Less than one checkpoint cycle was observed, and the share of images falls during a cycle."
    return None


def why_no_compression(sizing: Sizing) -> str:
    """Empty where the plan turns it on."""
    server = sizing.server
    if images.compresses(sizing):
        return "wal_compression is on already."
    if not server.platform.takes("wal_compression"):
        return f"{server.platform_name} does not let wal_compression be set."
    if images.short_of_cpu(sizing):
        return "wal_compression would shrink the images, but it costs CPU, which this server is short of."
    return ""


def why_no_longer_timeout(sizing: Sizing) -> str:
    """Empty where the plan raises it, or it is long already."""
    if rule.choose_timeout(sizing) or sizing.server.amount("checkpoint_timeout") >= max(rule.TIMEOUTS):
        return ""
    if not rule.longer_timeout_helps(sizing):
        return "A longer checkpoint_timeout would save little."
    if not sizing.server.free_to_change("checkpoint_timeout"):
        return ""
    return "A longer checkpoint_timeout would help too, once there is known to be room for a larger max_wal_size."


def timing_suggestion(sizing: Sizing, *wait_classes: WaitClass) -> str:
    """The timing settings that are off, and would put an exact figure on a notable share of database time."""
    profile, facts = sizing.facts.profile, sizing.facts
    names = dict.fromkeys(
        "track_wal_io_timing" if each is WaitClass.COMMITS else "track_io_timing"
        for each in wait_classes
        if profile and profile.share(each) >= WORTH_TIMING
    )
    off = [name for name in names if facts.setting(name) == "off" and facts.platform.takes(name)]
    if not off:
        return ""
    return f"Turn {listed(off)} on to have these waits timed exactly; pg_test_timing shows what that costs."


def compression_effect(sizing: Sizing, method: str) -> Effect:
    if method not in images.METHODS or images.compresses(sizing) or not images.image_share(sizing):
        return NO_MEASURABLE_GAIN
    wal, cores = (
        images.wal_after(sizing, images.images_after_compression(method)),
        images.cores_to_compress(sizing, method),
    )
    text = sentences(
        f"WAL per transaction falls by {_fall(wal)}, depending on how well the data compresses.",
        f"It costs {'roughly ' + percent(cores) if cores >= 0.01 else 'under 1%'} of one core, and a little CPU in "
        "recovery.",
        f"Every standby must be built with {method}." if sizing.facts.replicated and method in ("lz4", "zstd") else "",
    )
    return Effect(text, (Estimate(Quantity.WAL, wal.value, wal.low, wal.high),), rule.cycle_now(sizing))


def longer_cycle_effect(sizing: Sizing) -> Effect:
    """Its estimate applies to the WAL that compression leaves, so that a follow-up can multiply the two."""
    now, planned = rule.cycle_now(sizing), rule.cycle_planned(sizing)
    if planned <= now or not images.image_share(sizing):
        return NO_MEASURABLE_GAIN
    method = sizing.server.pins.get("wal_compression") or images.choose_compression(sizing) or ""
    adds_compression = method in images.METHODS and not images.compresses(sizing)
    compressed = images.images_after_compression(method) if adds_compression else None
    wal = images.wal_after(sizing, images.images_after_longer_cycle(sizing, planned / now), compressed)
    # Recovery starts where the last complete checkpoint began.
    replayed = images.wal_rate(sizing) * (1 + rule.COMPLETION_TARGET)
    before, after = (
        replayed * now,
        replayed * planned * wal.value * images.wal_after(sizing, compressed or Factor()).value,
    )
    fast, slow = (human_duration(after / rate) for rate in REPLAY_RATES)
    text = (
        f"Checkpoints come every {human_duration(planned)} instead of {human_duration(now)}, and WAL per transaction "
        f"falls by {'a further ' if compressed else ''}{_fall(wal)}, at no cost in CPU. Recovery after a "
        f"crash replays up to {human_duration(planned * (1 + rule.COMPLETION_TARGET))} of changes, about "
        f"{human_size(after)} against {human_size(before)} today: {fast} to {slow}, at an assumed "
        f"{human_size(REPLAY_RATES[0])} to {human_size(REPLAY_RATES[1])} a second."
    )
    return Effect(text, (Estimate(Quantity.WAL, wal.value, wal.low, wal.high),), planned)


def _fall(factor: Factor) -> str:
    return f"{1 - factor.value:.0%} ({100 * (1 - factor.high):.0f}–{1 - factor.low:.0%})"
