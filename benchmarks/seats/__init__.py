"""Schedules and the demand forecast."""
