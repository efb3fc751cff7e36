"""Is there room for the WAL written between two timed checkpoints, and how much of it do the checkpoints cause?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import checkpoints_images as words
from pgcaliper.advise.checks import logged_load
from pgcaliper.advise.sizing import checkpoints as rule
from pgcaliper.advise.sizing import checkpoints_images as images
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import (
    default_caveat,
    no_server,
    observation_caveat,
    sentences,
    set_to,
    unknown_finding,
    with_caveats,
)
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect, Estimate, Quantity
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import counted, human_duration, human_size

CODE = CheckCode.CHECKPOINTS
_finding = partial(Finding, code=CODE)

HOUR = 3600
_CUT_IMAGES = ("wal_compression", "checkpoint_timeout")
RATE_RANGE = (0.3, 1.25)
"""The rate of WAL after the change, as a factor of today's. Fewer checkpoints mean fewer full-page writes."""
EXPLANATION = (
    "A checkpoint writes out every changed buffer. After it, the first change to each page writes an image of the "
    "whole page to WAL. When WAL reaches max_wal_size, the next checkpoint starts early, which produces still more WAL."
)


def propose(sizing: Sizing) -> list[Change]:
    share = f"Full-page images are {words.image_share(sizing)} of WAL."
    compression = sizing.setting(
        "wal_compression", images.choose_compression(sizing), CODE, f"{share} This shrinks them."
    )
    reason = f"{share} Fewer checkpoints mean fewer full-page images."
    return compression + sizing.setting("checkpoint_timeout", rule.choose_timeout(sizing), CODE, reason) + _room(sizing)


def _room(sizing: Sizing) -> list[Change]:
    changes, choice = [], rule.choose_max_wal_size(sizing)
    if choice and choice.reason is rule.WalReason.OBSERVED_RATE:
        reason = "Keeps checkpoints on schedule at the observed rate of WAL."
        changes = sizing.setting("max_wal_size", choice.size, CODE, reason, _arithmetic(sizing))
    elif choice:
        reason = "Larger buffers hold more changed pages, so early checkpoints would cost more."
        if rule.free_disk(sizing) is None:
            reason += " Check first that the disk has room."
        arithmetic = "The increase is small, because the rate of WAL was not observed."
        changes = sizing.setting("max_wal_size", choice.size, CheckCode.SHARED_BUFFERS, reason, arithmetic)
    finding = CheckCode(changes[0].finding) if changes else CheckCode.SHARED_BUFFERS
    target = rule.choose_completion_target(sizing, wal_size_changes=bool(changes))
    reason = "Spreads each checkpoint's writes over most of the interval."
    return changes + sizing.setting("checkpoint_completion_target", target, finding, reason)


def effect(sizing: Sizing, change: Change) -> Effect:
    if change.name == "wal_compression":
        return words.compression_effect(sizing, change.proposed)
    if change.name == "checkpoint_timeout":
        return words.longer_cycle_effect(sizing)
    if change.name != "max_wal_size" or not rule.wal_needed(sizing):
        return NO_MEASURABLE_GAIN
    early = _early_checkpoints_effect(sizing, change)
    same_timeout = rule.planned_timeout(sizing) == sizing.server.amount("checkpoint_timeout")
    if same_timeout and (less_wal := words.longer_cycle_effect(sizing)).estimates:
        text = sentences(early.text, less_wal.text)
        return Effect(text, early.estimates + less_wal.estimates, less_wal.seconds_to_settle)
    return early


def _early_checkpoints_effect(sizing: Sizing, change: Change) -> Effect:
    timeout_now, timeout = sizing.server.amount("checkpoint_timeout"), rule.planned_timeout(sizing)

    def forced_an_hour(max_wal_size: float, interval: float, rate_factor: float = 1) -> float:
        times_over = (rule.wal_needed(sizing, interval) or 0) * rate_factor / max_wal_size
        return times_over * HOUR / interval if times_over > 1 else 0

    planned = SETTINGS[change.name].amount(change.proposed)
    now, likely = forced_an_hour(sizing.server.amount(change.name), timeout_now), forced_an_hour(planned, timeout)
    low, high = (forced_an_hour(planned, timeout, factor) for factor in RATE_RANGE)
    spread = f" ({low:,.0f} to {high:,.0f})" if round(high) else ""
    text = f"Checkpoints forced by WAL go from about {now:,.0f} an hour to {likely:,.0f}{spread}."
    if not now and not likely:
        text = f"Checkpoints keep to their schedule, and WAL can take up to {human_size(planned)} of disk."
    return Effect(text, (Estimate(Quantity.EARLY_CHECKPOINTS, likely, low, high),))


def examine(sizing: Sizing) -> Finding:
    server, needed = sizing.server, rule.wal_needed(sizing)
    if not server.has_server:
        return no_server(CODE, "The checkpoint settings were not seen")
    if server.platform.own_storage:
        return _finding(severity=Severity.NOT_APPLICABLE, title=f"{server.platform_name} handles checkpoints itself")
    if not server.exists("max_wal_size"):
        return _finding(severity=Severity.NOT_APPLICABLE, title=f"PostgreSQL {server.version:g} has no max_wal_size")
    current = server.amount("max_wal_size")
    if needed is None or (needed <= current and sizing.facts.flag("workload.idle")):
        return unknown_finding(
            CODE,
            "Checkpoint frequency is unknown, as the rate of WAL was not observed under load",
            f"max_wal_size is {human_size(current)}.",
            "Observe the server at a busy time.",
            "workload.wal_per_second",
        )
    rate, early = (
        rule.peak_wal_rate(sizing) or 0,
        sizing.facts.integer("workload.requested_checkpoints"),
    )
    seen = sentences(
        f"The server wrote {human_size(rate) + ' of WAL a second' if rate else 'no WAL'}, and max_wal_size is "
        f"{human_size(current)}.",
        words.observed(sizing),
        f"{counted(early, 'checkpoint')} came early." if early else "",
    )
    judged = partial(
        _finding,
        seen=seen,
        meaning=EXPLANATION,
        arithmetic=(_arithmetic(sizing),) if rate else (),
        confidence_reason="It follows from the rate of WAL.",
        chart=words.chart(sizing),
    )
    changes = [change for change in propose(sizing) if change.finding == CODE]
    timing = words.timing_suggestion(sizing, WaitClass.COMMITS, WaitClass.WRITES)
    if needed > current:
        interval = max(current / rule.intervals_kept(sizing) / rate, 1)
        finding = judged(
            severity=Severity.WARNING,
            title=f"WAL forces a checkpoint about every {human_duration(interval)}",
            action=sentences(_action(sizing, needed), timing),
            asks_for=("host.storage.wal_free",) if rule.free_disk(sizing) is None else (),
            effect="Fewer checkpoints and less WAL, at the price of more disk and a longer recovery after a crash.",
        )
    elif images.images_dominate(sizing):
        finding = judged(
            severity=Severity.WARNING if changes else Severity.INFO,
            title=f"Full-page images are {words.image_share(sizing)} of WAL, at {human_size(rate)} a second",
            action=sentences(
                f"Set {set_to(changes)}; a reload is enough." if changes else "",
                words.why_no_compression(sizing),
                words.why_no_longer_timeout(sizing),
                timing,
            ),
            asks_for=("host.storage.wal_free",) if rule.free_disk(sizing) is None else (),
            effect=sentences(*(effect(sizing, change).text for change in changes if change.name in _CUT_IMAGES)),
        )
    elif words.has_spikes(sizing) and rate >= images.NOTABLE_WAL:
        finding = judged(
            severity=Severity.INFO,
            title="WAL rises after checkpoints, as each changed page is written whole",
            action=sentences("If latency matters at those times, consider wal_compression.", timing),
        )
    elif early:
        finding = judged(
            severity=Severity.INFO,
            title="Some checkpoints were forced early, although max_wal_size suits the average WAL rate",
            action="Look for bursts of writes, backups or CHECKPOINT commands before raising max_wal_size.",
        )
    else:
        finding = judged(severity=Severity.OK, title="Checkpoints run on schedule", action=timing or "Nothing to do.")
    caveats = observation_caveat(server), words.part_of_a_cycle_caveat(sizing), default_caveat(server, "max_wal_size")
    return with_caveats(finding, *caveats)


def _action(sizing: Sizing, needed: float) -> str:
    changes, free = propose(sizing), rule.free_disk(sizing)
    if free is None and not rule.limit_with_disk_unknown(sizing):
        disk = "The plan raises max_wal_size only once the free space on the WAL volume is known."
    elif free is None:
        disk = (
            "Free disk is unknown, so it goes no higher than "
            f"{human_size(rule.LIMIT_WITH_DISK_UNKNOWN)}; check the space first."
        )
    else:
        tight = needed > free * rule.FREE_DISK_SHARE
        disk = f"Only {human_size(free)} of disk is free; add space before going higher." if tight else ""
    compression = [change for change in changes if change.name == "wal_compression"]
    raised = [change for change in changes if change not in compression]
    start = sentences(
        f"Raise {set_to(raised)}; a reload is enough." if raised else f"Make room for {human_size(needed)} of WAL.",
        f"Set {set_to(compression)}, to shrink the full-page images." if compression else "",
        words.why_no_compression(sizing) if images.images_dominate(sizing) else "",
    )
    _, highest = sizing.server.bounds("max_wal_size")
    capped = f"The platform allows no more than {human_size(highest)}." if needed > highest else ""
    return sentences(start, capped, disk)


def _arithmetic(sizing: Sizing) -> str:
    rate, interval = rule.peak_wal_rate(sizing) or 0, rule.planned_timeout(sizing)
    needed = rule.wal_needed(sizing, interval) or 0
    return (
        f"{human_size(rate)} a second × {human_duration(interval)} between checkpoints × "
        f"{rule.intervals_kept(sizing):g} intervals kept = {human_size(needed)}."
    )


CHECK = Check(
    CODE,
    "Checkpoints",
    EXPLANATION,
    (
        f"max_wal_size should hold the observed WAL rate × checkpoint_timeout × {1 + rule.COMPLETION_TARGET} "
        f"({2 + rule.COMPLETION_TARGET} before version 11). It rises to that plus {rule.MARGIN - 1:.0%}, rounded up, "
        f"within {rule.FREE_DISK_SHARE:.0%} of free disk, or {human_size(rule.LIMIT_WITH_DISK_UNKNOWN)} where free "
        "disk is unknown. On CloudNativePG it rises only if free disk is known.",
        f"From {human_size(images.NOTABLE_WAL)} of WAL a second, of which {images.NOTABLE_IMAGE_SHARE:.0%} is "
        "full-page images, wal_compression is turned on: lz4 where the build and the platform have it, else zstd or "
        "pglz. It is left off where CPU is the bottleneck.",
        f"In the same case checkpoint_timeout rises to {human_duration(max(rule.TIMEOUTS))}, or as far as max_wal_size "
        f"can follow, if that is expected to save {rule.SMALLEST_GAIN:.0%} of the WAL.",
        f"With no observation, a large rise in shared_buffers takes a default max_wal_size to "
        f"{human_size(rule.WITH_LARGE_BUFFERS)}. Either change brings a low checkpoint_completion_target to "
        f"{rule.COMPLETION_TARGET}.",
        "The logs give a rate of WAL too: from the distance between checkpoints, or else from how often WAL forced "
        "one. The higher of that and the observed rate counts.",
    ),
    (sources.MANUAL_WAL,),
    examine,
    propose,
    settings=("wal_compression", "checkpoint_timeout", "max_wal_size", "checkpoint_completion_target"),
    effect=effect,
    rests_on=("max_wal_size",),
    evidence=(logged_load.early_checkpoints,),
)
