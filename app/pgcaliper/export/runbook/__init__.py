"""A plan written out for somebody else to run, in the form that the server's platform takes."""

from pgcaliper.export.runbook.folder import fleet_files, plan_files, server_files
from pgcaliper.export.runbook.stages import build_runbook

__all__ = ["build_runbook", "fleet_files", "plan_files", "server_files"]
