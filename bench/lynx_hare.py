"""Lynx and hare: Plume's effective draws per second, compared with NumPyro's on the same cores."""

import time
from typing import Any

from harness import CORE_COUNT, EXAMPLES, measure_min_seconds, run_plume

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import NUTS, init_to_value

PELTS = np.loadtxt(EXAMPLES / "data/lynx_hare.csv", delimiter=",", skiprows=2)[:, 2:]
STEPS_PER_YEAR = 3  # RK4's error is then about that of Plume's mesh
WARM_UP_COUNT, DRAW_COUNT = 1000, 4000


def define_model() -> None:
    rates = numpyro.sample(
        "rates",
        dist.TruncatedNormal(
            jnp.array([1, 0.05, 1, 0.05]), jnp.array([0.5, 0.05, 0.5, 0.05]), low=0
        ),
    )
    initial_state = numpyro.sample("start", dist.LogNormal(np.log(10), 1).expand([2]))
    sigma = numpyro.sample("sigma", dist.LogNormal(-1, 1).expand([2]))

    def compute_derivative(u: Any) -> Any:
        return jnp.stack([rates[0] - rates[1] * u[1], rates[3] * u[0] - rates[2]]) * u

    def take_step(u: Any, _: None) -> tuple[Any, Any]:
        h = 1 / STEPS_PER_YEAR
        a = compute_derivative(u)
        b = compute_derivative(u + h / 2 * a)
        c = compute_derivative(u + h / 2 * b)
        u = u + h / 6 * (a + 2 * (b + c) + compute_derivative(u + h * c))
        return u, u

    trajectory = jax.lax.scan(take_step, initial_state, length=20 * STEPS_PER_YEAR)[1]
    annual_states = jnp.vstack([initial_state, trajectory[STEPS_PER_YEAR - 1 :: STEPS_PER_YEAR]])
    numpyro.sample("pelts", dist.LogNormal(jnp.log(annual_states), sigma), obs=PELTS)


def measure_numpyro_rate() -> float:
    """Returns ESS per second, with float64, a dense mass matrix, a start at the mode and JIT."""
    mode = {
        "rates": jnp.array([0.55, 0.028, 0.8, 0.024]),
        "start": jnp.array([34.0, 5.9]),
        "sigma": jnp.array([0.25, 0.25]),
    }
    kernel = NUTS(define_model, dense_mass=True, init_strategy=init_to_value(values=mode))
    initial_states = [
        kernel.init(jax.random.PRNGKey(i), WARM_UP_COUNT, None, (), {}) for i in range(CORE_COUNT)
    ]

    def advance_chain(state: Any, _: None) -> tuple[Any, Any]:
        state = kernel.sample(state, (), {})
        return state, jnp.concatenate(list(state.z.values()))

    run_chains = jax.pmap(
        lambda state: jax.lax.scan(advance_chain, state, length=WARM_UP_COUNT + DRAW_COUNT)[1]
    )
    states = jax.tree.map(lambda *leaves: jnp.stack(leaves), *initial_states)
    run_chains(states).block_until_ready()  # compiles
    start_time = time.perf_counter()
    draws = np.asarray(run_chains(states))[:, WARM_UP_COUNT:]
    seconds = time.perf_counter() - start_time
    min_ess = float(effective_sample_size(draws).min())
    print(f"  NumPyro {numpyro.__version__}, NUTS: {min_ess:.0f} in {seconds:.2f} s")
    return min_ess / seconds


def measure_plume_rate(options: list[str]) -> float:
    """Returns ESS per second of the whole command, with a warm kernel cache."""
    rows = run_plume("infer", EXAMPLES / "lynx_hare.toml", *options)
    seconds = measure_min_seconds(lambda: run_plume("infer", EXAMPLES / "lynx_hare.toml", *options))
    min_ess = min(float(row["ess_bulk"]) for row in rows)
    print(f"  Plume {' '.join(options) or 'by default'}: {min_ess:.0f} in {seconds:.2f} s")
    return min_ess / seconds


def main() -> None:
    numpyro.enable_x64()
    print(f"Lynx and hare on {CORE_COUNT} cores: the minimum bulk ESS, warm-up included")
    numpyro_rate = measure_numpyro_rate()
    for options in ([], ["--draws=10000"]):
        ratio = measure_plume_rate(options) / numpyro_rate
        print(f"    {ratio:.0f} times NumPyro's {numpyro_rate:.0f} per second")


if __name__ == "__main__":
    main()
