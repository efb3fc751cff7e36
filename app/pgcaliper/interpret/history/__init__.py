"""From a monitoring system's history to an observation, facts and trends."""
