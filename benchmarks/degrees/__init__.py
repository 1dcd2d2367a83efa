"""Degree audits and plans, beside a plain integer program for each student."""
