"""Every output table, in the order in which they are built."""

from pipeline.outputs import (
    course_demand,
    degrees,
    recommendations,
    schedules,
    short_lists,
    similar_courses,
    trial_arms,
)

_ALL = [
    *recommendations.TABLES,
    short_lists.TABLE,
    similar_courses.TABLE,
    *degrees.TABLES,
    schedules.TABLE,
    course_demand.TABLE,
    trial_arms.TABLE,
]
OUTPUTS = {table.name: table for table in _ALL}
