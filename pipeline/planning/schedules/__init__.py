"""A clash-free schedule for each student, within the seats that are left."""
