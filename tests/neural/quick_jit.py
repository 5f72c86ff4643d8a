"""A quick way to run small JAX computations in tests."""

import jax


def quick_jit(function):
    """Compile the function whole and unoptimised. Eager JAX would compile every operation."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
