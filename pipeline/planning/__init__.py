"""What follows from the students' candidates: degree plans, schedules and the demand for each course."""
