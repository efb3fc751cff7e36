"""What a change did to the real workload, beside what the earlier assessment promised."""

from pgcaliper.measure.delivery.comparison import Delivery, compare_workloads

__all__ = ["Delivery", "compare_workloads"]
