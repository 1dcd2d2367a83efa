"""The stages of a run, in order. The command line, the page and the docs read this table, and a test holds
the DAG to it. It imports nothing heavy, so that `--help` is instant."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    summary: str
    function: str
    """As `file:function` in `runs/stages`. It is given the run."""
    needs: tuple[str, ...] = ()
    """The stages that come before it."""
    locks: bool = False
    """It takes the work folder's run lock. The others only add to the store, and may run side by side."""
    trains: bool = False
    """A refresh leaves it out."""
    optional: bool = False
    """It only computes ahead what a later stage would compute by itself."""
    by_metapath: bool = False
    """`--metapath` limits it to one."""


_ALL = [
    Stage("extract", "Reads and checks the source, and stores a snapshot", "extract:extract", locks=True),
    Stage(
        "prepare",
        "Encodes the snapshot and the term's rules, and decides what to compare",
        "prepare:prepare",
        needs=("extract",),
    ),
    Stage(
        "walks",
        "Generates WHEN's walks",
        "steps:walks",
        needs=("prepare",),
        trains=True,
        optional=True,
        by_metapath=True,
    ),
    Stage(
        "embedding",
        "Embeds those walks",
        "steps:embedding",
        needs=("walks",),
        trains=True,
        optional=True,
        by_metapath=True,
    ),
    Stage(
        "transe",
        "Embeds FKGCF's knowledge graph",
        "steps:transe",
        needs=("prepare",),
        trains=True,
        optional=True,
    ),
    Stage(
        "similarity",
        "Fuses FKGCF's two similarities",
        "steps:similarity",
        needs=("transe",),
        trains=True,
        optional=True,
    ),
    Stage(
        "evaluate",
        "Compares the recipes, and applies the promotion gate",
        "evaluate:evaluate",
        needs=("embedding", "similarity"),
        trains=True,
    ),
    Stage(
        "fit", "Fits the winners on all rows, and checks them", "fit:fit", needs=("evaluate",), trains=True
    ),
    Stage("score", "Finds each student's candidates", "score:score", needs=("fit",), optional=True),
    Stage(
        "degrees",
        "Audits and plans each student's degree",
        "degrees:degrees",
        needs=("score",),
        optional=True,
    ),
    Stage(
        "seats", "Forecasts each course's demand, and shares out the seats", "seats:seats", needs=("degrees",)
    ),
    Stage("register", "Registers the models in MLflow", "register:register", needs=("seats",), locks=True),
    Stage(
        "tables",
        "Builds, checks, reviews and writes the output tables",
        "tables:write_tables",
        needs=("register",),
        locks=True,
    ),
    Stage(
        "publish",
        "Switches every destination to those tables, and moves the aliases",
        "publish:publish",
        needs=("tables",),
        locks=True,
    ),
]
STAGES = {stage.name: stage for stage in _ALL}
PRUNE = "prune"
"""It follows every publish, and can be run alone. It belongs to the work folder, not to a run."""


def stages_before(name: str) -> list[Stage]:
    """All that the stage needs, directly or not, in order."""
    needed = set(STAGES[name].needs)
    for stage in reversed(_ALL):
        if stage.name in needed:
            needed.update(stage.needs)
    return [stage for stage in _ALL if stage.name in needed]
