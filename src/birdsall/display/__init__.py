"""Results as text, for the command line and for `print`."""

from birdsall.display.detection import comparison_text, ratio_text, roc_text
from birdsall.display.tables import pretty, shown, table, table_of

__all__ = ["comparison_text", "pretty", "ratio_text", "roc_text", "shown", "table", "table_of"]
