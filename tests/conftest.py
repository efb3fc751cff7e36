from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest_plugins = [f"tests.fixtures.{file.stem}" for file in sorted(Path(__file__).parent.glob("fixtures/*.py"))]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whatever source is imported so far, which depends on the order of the tests.
providers._get_local_constants = providers.Constants
