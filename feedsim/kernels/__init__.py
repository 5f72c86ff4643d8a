"""The inner loops, compiled with Numba.

A kernel cannot allocate, so most have a Python wrapper of the same name without the underscore,
which makes the output and scratch arrays and states the contract. An optional array is switched off
by giving it no rows. Each named tuple costs about a microsecond to pass from Python, so kernels
that run for every batch mostly take their arrays one by one.
"""
