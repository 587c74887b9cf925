from .api import check
from .report import Finding, Report

__all__ = ["Finding", "Report", "check"]
