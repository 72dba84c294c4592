"""What a view shows."""

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison

Subject = Analysis | Comparison
