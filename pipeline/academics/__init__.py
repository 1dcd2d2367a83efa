"""What a registrar knows: the calendar, grades, each student's record, and who may take what."""
