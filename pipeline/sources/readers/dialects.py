"""How the databases that are read through SQLAlchemy differ. Patterns match their drivers' messages."""

import re
from dataclasses import dataclass

from pipeline.errors import BadInput, NexttermError, Transient
from pipeline.sources.readers.database import BAD_VALUE, first_line


@dataclass(frozen=True)
class Dialect:
    begin: tuple[str, ...] = ()
    """Statements that make the transaction read-only, and of one moment."""
    own_schemas: str = "information_schema"
    refused_login: str = r"(?i)authenticat|login failed|access denied|password|not authori[sz]ed|\b28000\b"
    refused_query: str = r"(?i)syntax|no such|not (exist|found)|unknown|invalid (column|identifier)|denied"
    """Errors that someone must mend, and whose words quote the query and no value."""
    passing: str = r"(?i)connection|time(d )?out|deadlock|locked"

    def connecting_error(self, error: BaseException | None) -> NexttermError:
        if re.search(self.refused_login, str(error)):
            return BadInput(f"the database refuses the login: {first_line(error)} Check the URL.")
        return Transient(f"The database cannot be reached: {first_line(error)}")

    def reading_error(self, error: BaseException | None, disconnected: bool = False) -> NexttermError:
        if disconnected or re.search(self.passing, str(error)):
            return Transient(f"The database failed while it was read: {first_line(error)}")
        if re.search(self.refused_query, str(error)):
            return BadInput(f"the database refuses the query: {first_line(error)}")
        return BadInput(BAD_VALUE)


def _numbered(*numbers: int) -> str:
    """An error with one of these numbers, as the drivers of MySQL and of SQL Server word it."""
    any_number = "|".join(map(str, numbers))
    return rf"^\(*({any_number})\b|\(({any_number})\) \(SQL"


DIALECTS = {
    "sqlite": Dialect(
        begin=("PRAGMA query_only = ON", "BEGIN"),
        refused_login="unable to open",
        refused_query="^(?!Could not decode|JSON path|bad JSON path)",
        passing="is locked|disk I/O",
    ),
    "mysql": Dialect(
        begin=("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",),
        own_schemas="information_schema|mysql|performance_schema|sys",
        refused_login=_numbered(1044, 1045, 1049, 1130, 1698, 1820, 1862, 3118, 4151) + "|^Access denied",
        refused_query=_numbered(
            *(1044, 1046, 1049, 1052, 1054, 1055, 1060, 1064, 1066, 1109, 1111, 1142, 1143, 1146, 1222, 1227),
            *(1242, 1248, 1267, 1305, 1356, 1370, 1449, 1792, 1820),
        )
        + "|^Unknown column",
        passing=_numbered(1021, 1037, 1040, 1053, 1205, 1213, 1317, 1412, 1927, 1969, 2006, 2013, 3024),
    ),
    "mssql": Dialect(
        own_schemas=r"information_schema|sys|guest|db_\w+",
        refused_login=r"\b28000\b|" + _numbered(4060, 18452, 18456, 18470, 18486, 18487, 18488),
        refused_query=r"^\('42(000|S02|S22)'(?!.*onver)|"
        + _numbered(102, 156, 207, 208, 209, 229, 230, 4104),
        passing=r"^\('(08S01|40001|HYT00)'|" + _numbered(601, 1205, 1222, 3961, 20003, 20047),
    ),
    "oracle": Dialect(
        begin=("SET TRANSACTION READ ONLY",),
        own_schemas=r"sys|system|xdb|outln|dbsnmp|audsys|(ctx|md|ord|wm|dv|lbac|ojvm|olap)sys|apex_\w+",
        refused_login="ORA-(01005|01017|01045|28000|28001|28009)|DPY-(4001|4027|6003)",
        # ORA-00900 to 00999 are faults of syntax and of names.
        refused_query=r"ORA-(009\d\d|01031|01456|01775|03048|03049|04063|41900)",
        passing="ORA-(00028|00060|01013|01089|01466|01555|01652|03113|03114|03135|04030|04031)|DPY-4011",
    ),
}
