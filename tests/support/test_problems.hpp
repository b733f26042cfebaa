// Non-stiff test problems. Those named by a letter and a digit are from DETEST (Hull, Enright,
// Fellen and Sedgwick, 1972), with end values from Enright and Pryce (1987). The orbit is
// Arenstorf's (1963), as given by Hairer, Norsett and Wanner (1993).
#pragma once

#include <string>
#include <vector>

namespace plume::test {

struct TestProblem {
  std::string name, equations, initial_values, span;
  std::string extra_toml;          // TOML: closed forms, indices
  std::vector<double> end_values;  // as published
};

// NOLINTNEXTLINE(readability-function-size): it is a table
inline std::vector<TestProblem> list_test_problems() {
  const std::string kepler_equations =
      "a = 'c', b = 'd', c = '-a/(a^2 + b^2)^1.5', d = '-b/(a^2 + b^2)^1.5'";
  return {
      {"A1", "y = '-y'", "y = 1", "0, 20", "reference.y = 'exp(-t)'", {2.061153353012535e-09}},
      {"A2", "y = '-y^3/2'", "y = 1", "0, 20", "reference.y = '1/sqrt(1 + t)'"},
      {"A3",
       "y = 'y*cos(t)'",
       "y = 1",
       "0, 20",
       "reference.y = 'exp(sin(t))'",
       {2.491650271850414}},
      {"A4",
       "y = 'y*(1 - y/20)/4'",
       "y = 1",
       "0, 20",
       "reference.y = '20/(1 + 19*exp(-t/4))'",
       {17.73016648131483}},
      {"A5", "y = '(y - t)/(y + t)'", "y = 4", "0, 20"},
      {"B1",
       "a = '2*(a - a*b)', b = '-(b - a*b)'",
       "a = 1, b = 3",
       "0, 20",
       "",
       {0.6761876008576667, 0.1860816099640036}},
      {"B2", "a = '-a + b', b = 'a - 2*b + c', c = 'b - c'", "a = 2, b = 0, c = 1", "0, 20"},
      {"B3", "a = '-a', b = 'a - b^2', c = 'b^2'", "a = 1, b = 0, c = 0", "0, 20"},
      {"B5", "a = 'b*c', b = '-a*c', c = '-0.51*a*b'", "a = 0, b = 1, c = 1", "0, 20"},
      {"C1",
       "'y[i]' = 'y[i-1] - y[i]', 'y[1]' = '-y[1]', 'y[10]' = 'y[9]'",
       "y = 0, 'y[1]' = 1",
       "0, 20",
       "indices.i = [1, 10]",
       {2.061153622240064e-09, 4.122307244619555e-08, 4.122307244716968e-07, 2.748204829855288e-06,
        1.374102414941961e-05, 5.496409659803266e-05, 0.0001832136553274552, 0.0005234675866508716,
        0.00130866896662822, 0.9979127409508656}},
      {"C4", "'y[i]' = 'if(i > 1, y[i-1], 0) - 2*y[i] + if(i < 51, y[i+1], 0)'",
       "y = 0, 'y[1]' = 1", "0, 20", "indices.i = [1, 51]"},
      {"D1", kepler_equations, "a = 0.9, b = 0, c = 0, d = 'sqrt(1.1/0.9)'", "0, 20"},
      {"D3",
       kepler_equations,
       "a = 0.5, b = 0, c = 0, d = 'sqrt(3)'",
       "0, 20",
       "",
       {-0.5780432953035362, 0.8633840009194192, -0.9595083730380727, -0.0650491512671209}},
      {"D5", kepler_equations, "a = 0.1, b = 0, c = 0, d = 'sqrt(19)'", "0, 20"},
      {"E2",
       "a = 'b', b = '(1 - a^2)*b - a'",
       "a = 2, b = 0",
       "0, 20",
       "",
       {2.008149762174948, -0.04250887527320057}},
      {"E3", "a = 'b', b = 'a^3/6 - a + 2*sin(2.78535*t)'", "a = 0, b = 0", "0, 20"},
      {"Arenstorf",
       "x = 'u', y = 'v', u = 'x + 2*v - earth*(x + mu) - moon*(x - 1 + mu)', v = 'y - 2*u - "
       "earth*y - moon*y'",
       "x = 0.994, y = 0, u = 0, v = -2.0015851063790824",
       "0, 17.065216560157964",
       "parameters.mu = 0.012277471\n"
       "definitions = { earth = '(1 - mu)/((x + mu)^2 + y^2)^1.5', moon = 'mu/((x - 1 + mu)^2 + "
       "y^2)^1.5' }",
       {0.994, 0, 0, -2.0015851063790824}},
      {"LongOscillation", "x = 'v', v = '-x'", "x = 1, v = 0", "0, 1000",
       "reference = { x = 'cos(t)', v = '-sin(t)' }"},
      {"MixedUnits", "x = '1e9*v', v = '-1e-9*x'", "x = 1e-20, v = 0", "0, 30",
       "reference = { x = '1e-20*cos(t)', v = '-1e-29*sin(t)' }"},
      {"GrowthFromZero", "y = 'y + 1'", "y = 0", "0, 50", "reference.y = 'expm1(t)'"},
      {"DeepDecay", "y = '-y'", "y = 1", "0, 500", "reference.y = 'exp(-t)'"},
      {"Quadrature", "y = 'cos(t)'", "y = 0", "0, 20", "reference.y = 'sin(t)'"},
      {"SingularSlope", "y = 'sqrt(t)'", "y = 0", "0, 4", "reference.y = '2/3*t^1.5'"},
      {"Backwards", "y = '-2*t*y'", "y = 'exp(-9)'", "3, -3", "reference.y = 'exp(-t^2)'"},
      {"Relaxation", "y = '-50*(y - sin(t)) + cos(t)'", "y = 1", "0, 10",
       "reference.y = 'sin(t) + exp(-50*t)'"},
      {"Kink", "y = 'abs(t - 1.2345)'", "y = 0", "0, 3",
       "reference.y = '(1.2345^2 + (t - 1.2345)*abs(t - 1.2345))/2'"},
      {"Pulse", "y = '-y + if(t > 1 and t < 1.05, 20, 0)'", "y = 1", "0, 20",
       "reference.y = 'exp(-t)*(1 + 20*(exp(min(max(t, 1), 1.05)) - exp(1)))'"},
      {"SwitchOnState", "y = 'if(y < 2, y, -y + 3)'", "y = 1", "0, 3",
       "reference.y = 'if(t < log(2), exp(t), 3 - 2*exp(-t))'"},
      {"Drag", "x = 'v', v = '-x - 0.2*v*abs(v)'", "x = 1, v = 0", "0, 30"},
      {"Bump", "y = '-y + 10*exp(-((t - 3)/0.1)^2)'", "y = 1", "0, 10"},
      {"Brusselator", "a = '1 + a^2*b - 4*a', b = '3*a - a^2*b'", "a = 1.5, b = 3", "0, 20"},
      {"Epidemic", "S = '-0.22*S*I', I = '0.22*S*I - 0.1*I', R = '0.1*I'",
       "S = 0.99, I = 0.01, R = 0", "0, 200"},
      {"Neuron", "v = 'v - v^3/3 - w + 0.5', w = '(v + 0.7 - 0.8*w)/12.5'", "v = 0, w = 0",
       "0, 200"},
  };
}

}  // namespace plume::test
