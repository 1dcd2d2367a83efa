"""Degree rules, and the exact audit of a student's courses against them."""
