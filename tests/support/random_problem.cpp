#include "support/random_problem.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <random>

namespace plume::test {
namespace {

// `value` has an integral of about 1. In both formulas @ is the placeholder for time; c is a
// centre, w a width and p a period.
struct ForcingTemplate {
  std::string_view name, value, integral;
};

constexpr std::array<ForcingTemplate, 12> forcings = {{
    {"gaussian", "exp(-((@ - c)/w)^2)/w/sqrt(pi)", "erf((@ - c)/w)/2"},
    {"box", "if(c < @ < c + w, 1/w, 0)", "min(1, max(0, (@ - c)/w))"},
    {"triangle", "max(0, 1 - abs(@ - c)/w)/w",
     "(max(0, min(1, (@ - c)/w + 1))^2 - max(0, min(1, 1 - (@ - c)/w))^2)/2"},
    {"logistic window", "(1/(1 + exp(-8*(@ - c)/w)) - 1/(1 + exp(-8*(@ - c - w)/w)))/w",
     "min(1, max(0, (@ - c)/w)) + (log1p(exp(-8*abs(@ - c)/w)) - log1p(exp(-8*abs(@ - c - "
     "w)/w)))/8"},
    {"lorentzian", "1/(1 + ((@ - c)/w)^2)/w/pi", "atan((@ - c)/w)/pi"},
    {"sech", "1/cosh((@ - c)/w)^2/w/2", "tanh((@ - c)/w)/2"},
    {"transient", "(@ - start)/w^2*exp(-(@ - start)/w)",
     "-(1 + (@ - start)/w)*exp(-(@ - start)/w)"},
    {"step", "(@ > c)/span", "max(0, @ - c)/span"},
    {"wave", "cos(2*pi*(@ - start)/p)/p", "sin(2*pi*(@ - start)/p)/2/pi"},
    {"rectified wave", "abs(sin(pi*(@ - start)/p))/span",
     "(2*floor((@ - start)/p) + 1 - cos(pi*((@ - start)/p - floor((@ - start)/p))))*p/pi/span"},
    {"pulse train", "if((@ - start)/p - floor((@ - start)/p) < 0.05, 20/span, 0)",
     "(floor((@ - start)/p) + min(1, 20*((@ - start)/p - floor((@ - start)/p))))*p/span"},
    {"peaked wave", "exp(30*(cos(2*pi*(@ - start)/p) - 1))*sin(2*pi*(@ - start)/p)*60*pi/p",
     "-exp(30*(cos(2*pi*(@ - start)/p) - 1))"},
}};

// In these formulas, f is the forcing, F its integral from the start time, k a rate, size the
// solution's scale and offset an initial value.
struct SystemTemplate {
  std::string_view name, initial_values, equations, error, extra_toml;
};

constexpr std::array<SystemTemplate, 6> systems = {{
    {"quadrature", "y = 'offset'", "y = 'size*f'", "(y - offset)/size - F", ""},
    {"decay", "y = 'size'", "y = '(f - k)*y'", "y/size - exp(F - k*(t - start))", ""},
    {"oscillator", "y = 'size', v = 0", "y = '(k + f)*v', v = '-(k + f)*y'",
     "y/size - cos(F + k*(t - start))", ""},
    {"stiff", "y = 'offset', v = 0", "y = 'size*f - 1e6*k*(y - v)', v = '1e6*k*(y - v)'",
     "(y + v - offset)/size - F", ""},
    {"delay", "y = 'offset', v = 1",
     "y = 'size*(f - 2*pi/span*v(t - span/4))', v = '-2*pi/span*v(t - span/4)'",
     "(y - offset)/size - F + 1 - cos(2*pi*(t - start)/span)",
     "history.v = 'cos(2*pi*(t - start)/span)'"},
    {"field", "y = 'offset + size*sin(x)'", "y = 'k*diff(y, x, 2) + size*f'",
     "(y - offset)/size - F - sin(x)*exp(-k*(t - start))",
     "space.x = { span = [0, '2*pi'], points = 8, boundary = 'periodic' }"},
}};

std::string substitute_time(std::string_view formula, std::string_view time) {
  std::string text;
  for (const char c : formula) text += c == '@' ? std::string(time) : std::string(1, c);
  return text;
}

}  // namespace

RandomProblem generate_random_problem(std::uint64_t seed) {
  std::mt19937_64 generator(seed);
  const auto draw_uniform = [&](double low, double high) {
    return std::lerp(low, high, static_cast<double>(generator() >> 11) * 0x1p-53);
  };
  const auto draw_log_uniform = [&](double min_exponent, double max_exponent) {
    return std::pow(10, draw_uniform(min_exponent, max_exponent));
  };
  const auto draw_item = [&](const auto& items) { return items[generator() % items.size()]; };

  const ForcingTemplate forcing = draw_item(forcings);
  const SystemTemplate system = draw_item(systems);
  const bool has_time_state = generator() % 3 == 0;
  const bool is_uncertain = generator() % 2 == 0;
  const bool has_round_span = generator() % 2 == 0;
  const double span_length =
      has_round_span ? std::pow(10, std::floor(draw_uniform(-3, 5))) : draw_log_uniform(-4, 5);
  const double start_time = span_length * draw_item(std::array{0.0, 0.0, -0.5, 3.0, 202.0});
  const double solution_scale = draw_log_uniform(-5, 5);
  const double centre = start_time + span_length * draw_uniform(0.05, 0.95);
  const double width = span_length * draw_log_uniform(system.name == "field" ? -3 : -5, -1);
  const double period =
      span_length / (has_round_span ? draw_item(std::array{10.0, 32.0, 50.0, 100.0, 200.0})
                                    : draw_log_uniform(0.5, 2.3));
  const double rate = draw_log_uniform(-1, 1.5) / span_length;

  std::string parameters =
      fmt::format("c = {}, w = {}, p = {}, k = {}", centre, width, period, rate);
  if (is_uncertain) {
    const std::array centres = {
        fmt::format("uniform({}, {})", centre - span_length / 30, centre + span_length / 30),
        fmt::format("normal({}, {})", centre, span_length / 5),
        fmt::format("{} + {}*arrival", start_time, 100 * span_length)};
    parameters = fmt::format(
        "arrival = 'exponential(1)', c = '{}', w = 'lognormal({}, 0.5)', p = 'lognormal({}, 0.2)', "
        "k = 'lognormal({}, 1)'",
        draw_item(centres), std::log(width), std::log(period), std::log(rate));
  }
  return {fmt::format("{} {} on {}{}", system.name, forcing.name, has_time_state ? "a clock" : "t",
                      is_uncertain ? ", uncertain" : ""),
          fmt::format(
              "parameters = {{ {}, start = {:e}, span = {:e}, size = {:e}, offset = {:e} }}\n"
              "definitions = {{ f = '{}', F = '{} - ({})' }}\n"
              "initial = {{ {}{} }}\nequations = {{ {}{} }}\noutputs.error = '{}'\n"
              "time = {{ span = ['start', 'start + span'], save = {} }}\n"
              "solver.realisations = {}\n{}\n",
              parameters, start_time, span_length, solution_scale,
              generator() % 2 == 0 ? 0 : 0.7 * solution_scale,
              substitute_time(forcing.value, has_time_state ? "s" : "t"),
              substitute_time(forcing.integral, "t"), substitute_time(forcing.integral, "start"),
              system.initial_values, has_time_state ? ", s = 'start'" : "", system.equations,
              has_time_state ? ", s = 1" : "", system.error, draw_item(std::array{2, 11, 201}),
              system.name == "field" ? 64 : 256, system.extra_toml)};
}

}  // namespace plume::test
