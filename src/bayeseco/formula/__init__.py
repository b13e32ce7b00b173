"""Formula text and a table become design matrices, and can do so again for new rows."""

from bayeseco.formula.design import Design, build_design
from bayeseco.formula.groups import GroupTerm
from bayeseco.formula.parsed import Formula, parse
from bayeseco.formula.rows import complete_rows, row_name

__all__ = ["Design", "Formula", "GroupTerm", "build_design", "complete_rows", "parse", "row_name"]
