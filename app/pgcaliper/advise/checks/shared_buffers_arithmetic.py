"""How the target size of shared_buffers was calculated, in words."""

from pgcaliper.advise.cache_curve import NEGLIGIBLE_GAIN
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing import buffer_target as rule
from pgcaliper.advise.sizing.buffer_target import Basis, BufferTarget
from pgcaliper.advise.sizing.forecast_target import WORTH_A_RESTART
from pgcaliper.model.units import human_duration, human_size


def explain_target(server: Server, target: BufferTarget) -> str:
    return f"{_steps(server, target)}."


def _steps(server: Server, target: BufferTarget) -> str:
    size, memory, data = human_size(target.size), human_size(server.memory), human_size(server.data_size or 0)
    share = f"{rule.USUAL_SHARE:.0%} of {memory} is about {human_size(rule.usual_share(server))}"
    earlier = _steps(server, target.derived_from) if target.derived_from else ""
    match target.basis:
        case Basis.SHARE:
            return share
        case Basis.USUAL_LIMIT:
            return f"{share}, held to {size} without evidence that hot pages are being evicted"
        case Basis.EVICTIONS:
            turnover = human_duration(rule.turnover_seconds(server) or 0)
            return f"{share}; the cache turns over every {turnover}, which justifies {size}"
        case Basis.SMALL_DATA:
            return f"{earlier}, but {data} of data with room to grow needs only {size}"
        case Basis.ANALYTICS:
            bounds = f"{human_size(rule.SMALLEST_USEFUL)} and {human_size(rule.ANALYTICS_LIMIT)}"
            return f"For analytics: 1/{1 / rule.ANALYTICS_SHARE:.0f} of {memory}, kept between {bounds}, gives {size}"
        case Basis.WHOLE_DATA:
            growth, limit = rule.LARGE_DATA_GROWTH_FACTOR - 1, rule.LARGEST_SHARE
            return f"{data} of data plus {growth:.0%} to grow, within about {limit:.0%} of {memory}, gives {size}"
        case Basis.HOT_SET:
            hot, most = human_size(server.facts.integer("workload.hot_set") or 0), rule.hot_set_limit(server)
            return f"A hot set of {hot} plus {rule.HOT_SET_FACTOR - 1:.0%}, within {human_size(most)}, gives {size}"
        case Basis.LAB:
            return f"The lab's fastest size was {size}"
        case _:
            return _from_observation(server, target, earlier)


def _from_observation(server: Server, target: BufferTarget, earlier: str) -> str:
    size = human_size(target.size)
    match target.basis:
        case Basis.PROVISIONAL:
            return _provisional(server, target)
        case Basis.WHOLE_WORKING_SET:
            return f"The workload reads at most {_working_set(server)}; with room to grow, {size}"
        case Basis.SMALL_WORKING_SET:
            return f"{earlier}, but the workload reads at most {_working_set(server)}, so {size} leaves room to grow"
        case Basis.FEW_MISSES:
            return f"{earlier}, but cache misses take under {WORTH_A_RESTART:.0%} of database time at {size}"
        case Basis.EARLIER_FORECAST:
            return f"{earlier}, but the baseline's forecast called for {size}"
        case _:
            return _from_forecast(target)


def _working_set(server: Server) -> str:
    assert server.forecast
    return f"{human_size(server.forecast.largest_useful or 0)} of tables and indexes"


def _from_forecast(target: BufferTarget) -> str:
    level = human_size(target.levels_off_at)
    text = f"No larger size that fits this server improves on {level} by more than {NEGLIGIBLE_GAIN:.0%}"
    if target.with_growth > target.levels_off_at:
        text += f"; with room to grow, {human_size(target.with_growth)}"
    if target.size > target.with_growth:
        text += f". For workloads that were not observed, {human_size(target.size)} is the least to give it"
    return text


def _provisional(server: Server, target: BufferTarget) -> str:
    assert server.forecast
    size, fallback = human_size(target.size), target.derived_from
    text = f"The forecast is measured up to {human_size(server.forecast.measured_up_to)}"
    if not fallback:
        return f"{text}. The measured range alone calls for {size}"
    text += f". {_steps(server, fallback)}"
    if target.size < fallback.size:
        text += f". Past {size}, the OS cache would shrink enough to raise disk reads"
    return text
