"""An example of a downstream job: it runs whenever new course recommendations are published."""

from typing import Any

import nextterm_settings as settings
from airflow.sdk import Asset, dag, task
from nextterm_versions import AirflowFailException

COURSES = Asset("nextterm.course_recommendations")


@dag(schedule=[COURSES], description="Count the most recommended courses", tags={"nextterm", "example"})
def nextterm_example_consumer() -> None:
    @task(multiple_outputs=False)
    def most_recommended(triggering_asset_events: Any = None) -> dict[str, int]:
        import pandas as pd

        if not settings.WORKDIR:
            raise AirflowFailException("Set NEXTTERM_WORKDIR to the work folder that holds the tables.")
        # The event names the run, whose folder stays the same even if another is published meanwhile.
        events = sorted(triggering_asset_events[COURSES], key=lambda event: event.timestamp)
        folder = f"runs/{events[-1].extra['run_id']}" if events else "current"
        table = f"{settings.WORKDIR}/tables/{folder}/course_recommendations.parquet"
        counts = pd.read_parquet(table, columns=["course_id"])["course_id"].value_counts()
        return {str(course): int(count) for course, count in counts.head(10).items()}

    most_recommended()


nextterm_example_consumer()
