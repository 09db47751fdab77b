"""Evidence that a series needs a look, and the verdict. NumPy and SciPy only.

SciPy's parts are named in full, which loads them on first use. Showing stored results needs none.
"""

from jmriqa.checks.between_series import Peer, peer_findings
from jmriqa.checks.between_volumes import VOLUME_COLUMNS
from jmriqa.checks.examination import Examination, examine
from jmriqa.checks.findings import KINDS, MEASURES, Finding, Verdict, file_findings, verdict
from jmriqa.checks.from_model import ModelEvidence
from jmriqa.checks.thresholds import Limits, Settings, load_settings
from jmriqa.checks.timecourse import Timecourse, follow, slice_at
from jmriqa.checks.within_volumes import survey

__all__ = [
    "KINDS",
    "MEASURES",
    "VOLUME_COLUMNS",
    "Examination",
    "Finding",
    "Limits",
    "ModelEvidence",
    "Peer",
    "Settings",
    "Timecourse",
    "Verdict",
    "examine",
    "file_findings",
    "follow",
    "load_settings",
    "peer_findings",
    "slice_at",
    "survey",
    "verdict",
]
