"""The compiled loops of degree audits and plans.

They are slow to compile, so private ones are `register_jitable`, which builds no wrapper for Python. And a
constant that one public kernel passes to another is cast, or numba would compile the other again for it.
"""
