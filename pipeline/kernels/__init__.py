"""Compiled loops: arrays in, arrays out.

Each row of a result is computed alone and in a fixed order, so a student's scores are the same to the
last bit in any block. Positions are cast to unsigned, which spares numba's check for negative indices.
A kernel calls kernels of its own file only, because numba's cache notices no other change.
"""
