"""Each solver's configurations. All timings exclude compilation."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from work_precision import BenchmarkProblem, RunFactory

# isort: split
import diffrax
import heyoka
import jax
import jax.numpy as jnp
import numpy as np
import rodeo
from probdiffeq import ivpsolve, probdiffeq

import plume

Configurations = Iterator[tuple[str, RunFactory]]


def configure_plume(benchmark: BenchmarkProblem) -> Configurations:
    """Times the whole call, with pilot and statistics. The error includes the random draws."""
    problem = {
        "parameters": benchmark.parameters,
        "initial": dict(zip(benchmark.equations, map(float, benchmark.initial_state), strict=True)),
        "equations": benchmark.equations,
        "time": {"span": [0, benchmark.end_time], "save": 1},
    }
    table = dict(zip(benchmark.parameters, benchmark.make_parameter_table().T, strict=True))

    def run_solver(tolerance: float) -> Any:
        result = plume.solve(
            problem, table=table, tolerance=tolerance, device="cpu", progress=False
        )
        return np.hstack([result.variables[name].values for name in benchmark.equations])

    yield "default", lambda tolerance: functools.partial(run_solver, tolerance)


def configure_heyoka(
    benchmark: BenchmarkProblem, lane_counts: tuple[int, ...] = (8, 32)
) -> Configurations:
    states = [heyoka.expression(name) for name in benchmark.equations]
    derivatives = benchmark.evaluate_derivatives(
        heyoka, states, [heyoka.par[i] for i in range(len(benchmark.parameters))]
    )
    table = benchmark.make_parameter_table()

    def make_run(lane_count: int, tolerance: float) -> Callable[[], Any]:
        initial_state = np.repeat(np.array(benchmark.initial_state, float)[:, None], lane_count, 1)
        system = list(zip(states, derivatives, strict=True))
        solver = heyoka.taylor_adaptive_batch(
            system, initial_state, tol=tolerance, fast_math=True, force_avx512=True
        )
        batches = np.resize(table, (-(-len(table) // lane_count), lane_count, table.shape[1]))
        state, parameters = solver.state, solver.pars

        def run_solver() -> Any:
            final_states = np.empty((len(batches), lane_count, len(states)))
            for batch, final_state in zip(batches, final_states, strict=True):
                solver.set_time(0.0)
                state[:], parameters[:] = initial_state, batch.T
                solver.propagate_until(float(benchmark.end_time))
                final_state[:] = state.T
            return final_states.reshape(-1, len(states))[: len(table)]

        return run_solver

    for lane_count in lane_counts:
        yield f"{lane_count} lanes", functools.partial(make_run, lane_count)


def make_batched_factory(
    benchmark: BenchmarkProblem,
    solve_member: Callable[[Any, Any], Any],
    batch_size: int,
    max_members: int,
    is_tolerance_static: bool = False,
) -> RunFactory:
    """Vectorises solve_member(parameters, tolerance) over the first `max_members` members."""
    table = benchmark.make_parameter_table()[:max_members]
    batches = jnp.array(table.reshape(-1, min(batch_size, len(table)), table.shape[1]))

    @functools.partial(jax.jit, static_argnums=(1,) if is_tolerance_static else ())
    def solve_batches(rows: Any, tolerance: Any) -> Any:
        final_states = jax.lax.map(jax.vmap(lambda row: solve_member(row, tolerance)), rows)
        return jax.tree.map(
            lambda final_state: final_state.reshape(-1, *final_state.shape[2:]), final_states
        )

    return lambda tolerance: lambda: jax.block_until_ready(solve_batches(batches, tolerance))[0]


def evaluate_vector_field(benchmark: BenchmarkProblem, state: Any, parameters: Any) -> Any:
    return jnp.stack(benchmark.evaluate_derivatives(jnp, state, parameters))


def configure_diffrax(benchmark: BenchmarkProblem) -> Configurations:
    def solve_member(method: Any, parameters: Any, tolerance: Any) -> Any:
        term = diffrax.ODETerm(lambda t, y, args: evaluate_vector_field(benchmark, y, args))
        control = diffrax.PIDController(rtol=tolerance, atol=tolerance)
        initial_state = jnp.array(benchmark.initial_state, float)
        options = {"stepsize_controller": control, "max_steps": None, "throw": False}
        solution = diffrax.diffeqsolve(
            term,
            method,
            0,
            benchmark.end_time,
            0.01,
            initial_state,
            parameters,
            adjoint=diffrax.ForwardMode(),
            **options,
        )
        return (solution.ys[0],)

    for method in (diffrax.Tsit5(), diffrax.Dopri8()):
        make_run = make_batched_factory(
            benchmark, functools.partial(solve_member, method), 256, 2048
        )
        yield type(method).__name__, make_run


def expand_initial_state(
    benchmark: BenchmarkProblem, parameters: Any, derivative_count: int
) -> tuple[Any, Any]:
    """Returns the ODE for probdiffeq, and the exact derivatives at the initial time."""
    ode = probdiffeq.ode(lambda y, /, *, t: evaluate_vector_field(benchmark, y, parameters))
    expand_jet = probdiffeq.jetexpand_ode_unroll(num=derivative_count)
    return ode, expand_jet(ode, (jnp.array(benchmark.initial_state, float),), t=0.0)[0]


def configure_probdiffeq(benchmark: BenchmarkProblem) -> Configurations:
    """The adaptive filter, with the isotropic model and no Jacobian, which is the fastest."""

    def solve_member(derivative_count: int, parameters: Any, tolerance: Any) -> Any:
        ode, initial_state = expand_initial_state(benchmark, parameters, derivative_count)
        model = probdiffeq.state_space_model_isotropic()
        constraint = model.constraint_ode_ts0(ode)
        solver = probdiffeq.solver_mle(constraint=constraint, strategy=probdiffeq.strategy_filter())
        solve = ivpsolve.solve_adaptive_terminal_values(
            solver,
            probdiffeq.error_residual_std(constraint=constraint),
            ivpsolve.control_proportional_integral(),
        )
        prior = model.prior_wiener_integrated(initial_state)
        final_state = solve(
            prior, t0=0.0, t1=float(benchmark.end_time), atol=tolerance, rtol=tolerance, dt0=1e-3
        ).u
        return final_state.mean[0], final_state.std[0]

    for derivative_count in (3, 4):
        yield (
            f"{derivative_count} derivatives",
            make_batched_factory(
                benchmark, functools.partial(solve_member, derivative_count), 128, 128
            ),
        )


def configure_rodeo(benchmark: BenchmarkProblem) -> Configurations:
    """rodeo uses a uniform mesh, so the step count is derived from the tolerance."""

    def compute_derivative(x: Any, _: Any, **keywords: Any) -> Any:
        return evaluate_vector_field(benchmark, x[:, 0], keywords["theta"])[:, None]

    def solve_member(derivative_count: int, parameters: Any, tolerance: float) -> Any:
        step_count, state_count = (
            int(30 * benchmark.end_time * tolerance**-0.2),
            len(benchmark.initial_state),
        )
        weights, _ = rodeo.utils.first_order_pad(
            compute_derivative, state_count, derivative_count + 1
        )
        initial_state = jnp.stack(
            expand_initial_state(benchmark, parameters, derivative_count)[1], 1
        )
        prior = rodeo.prior.ibm_init(
            benchmark.end_time / step_count, derivative_count + 1, jnp.ones(state_count)
        )
        interrogate = rodeo.interrogate.interrogate_schober
        mean, variance = rodeo.solve_mv(
            None,
            compute_derivative,
            weights,
            initial_state,
            0.0,
            benchmark.end_time,
            step_count,
            interrogate,
            prior,
            theta=parameters,
        )
        return mean[-1, :, 0], variance[-1, :, 0, 0]

    for derivative_count in (3, 4):
        yield (
            f"{derivative_count} derivatives",
            make_batched_factory(
                benchmark,
                functools.partial(solve_member, derivative_count),
                256,
                512,
                is_tolerance_static=True,
            ),
        )
