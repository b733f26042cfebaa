#include "model/pde/grid_resolution.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "core/limits.hpp"
#include "expression/enclosure.hpp"
#include "model/sampler.hpp"

namespace plume {
namespace {

constexpr int max_reference_refinement = 16;
constexpr std::int64_t max_cell_count = 1 << 20;

// The largest subexpressions that read a coordinate, and no field or spatial operation.
std::vector<NodeId> find_sources(const Model& model) {
  const Graph& graph = model.graph;
  const int field_count = model.pde->field_count;
  std::vector<NodeId> roots = model.system.initial;
  roots.insert(roots.end(), model.system.derivatives.begin(), model.system.derivatives.end());
  std::vector<bool> reads_field(graph.size());
  std::set<NodeId> sources(roots.begin(), roots.end());
  for (const NodeId id : graph.find_reachable_nodes(roots)) {
    const Node& node = graph[id];
    reads_field[id] =
        node.op == Op::spatial ||
        (node.op == Op::state && (node.index < field_count || node.index > field_count + 1)) ||
        std::ranges::any_of(node.get_operands(),
                            [&](NodeId operand) { return reads_field[operand]; });
    if (reads_field[id]) sources.insert(node.get_operands().begin(), node.get_operands().end());
  }
  std::erase_if(sources, [&](NodeId id) {
    return reads_field[id] || (graph[id].dependencies & state_dependency) == 0;
  });
  return {sources.begin(), sources.end()};
}

// In the expressions below, states 2*axis and 2*axis + 1 are a cell's edges on an axis. A
// coordinate's control points are its values at the corners.
Enclosure enclose_over_cell(Model& model, NodeId source, bool is_over_time) {
  Graph& graph = model.graph;
  const auto get_leaf_path = [&](const Node& leaf) -> std::optional<ControlPoints> {
    if (leaf.op == Op::time && !is_over_time) return std::nullopt;
    if (leaf.op == Op::time)
      return make_linear_control_points({&graph, graph.make_step_start()},
                                        {&graph, graph.make_time()});
    const int axis = leaf.index - model.pde->field_count;
    const Term low{&graph, graph.make_state(2 * axis)};
    const Term high{&graph, graph.make_state(2 * axis + 1)};
    return axis == 0 ? ControlPoints{low, low, high, high} : ControlPoints{low, high, low, high};
  };
  return compute_enclosure(graph, {&source, 1},
                           {.get_leaf_path = get_leaf_path,
                            .curves = model.system.curves,
                            .needs_ranges = true,
                            .is_over_time = false});
}

// Means over the cells of the domain, for each pilot member.
struct CellSums {
  Lanes magnitude{};  // of the lower bound on |source|
  Lanes unresolved_variation{};
  Lanes hidden_variation{};  // in unresolved cells, beyond twice the range of the corner values
};

class SourceAnalysis {
 public:
  SourceAnalysis(Model& model, NodeId source, const Enclosure& enclosure)
      : model_(model),
        space_(model.pde.value()),
        inputs_(Sampler(model).sample_pilot_inputs()),
        interpreter_(model.graph, build_integrands(source, enclosure)),
        times_(select_times(source)) {}

  GridResolution find_resolution() {
    GridResolution resolution;
    for (const double time : times_) {
      const CellSums coarse_sums = integrate_cells(time, /*refinement_factor=*/1);
      if (std::ranges::max(coarse_sums.unresolved_variation) == 0) continue;
      int refinement_factor = 2;
      for (bool is_reference = true;; refinement_factor *= 2) {
        const CellSums fine_sums = integrate_cells(time, refinement_factor);
        const bool is_feature_sampled =
            is_reduced(fine_sums.hidden_variation, coarse_sums, /*factor=*/50);
        if (!is_reference && !is_feature_sampled &&
            count_points(2 * refinement_factor) < max_cell_count)
          continue;
        if (!is_reference) {
          resolution.required_point_count = std::max<std::int64_t>(
              resolution.required_point_count, space_.axes.back().size * refinement_factor);
          break;
        }
        is_reference = refinement_factor < max_reference_refinement &&
                       count_points(2 * refinement_factor) <= limits::max_grid_points;
        // A jump is never resolved, so refine until its unresolved variation is 7 times smaller.
        if (!is_feature_sampled || (is_reference && !is_reduced(fine_sums.unresolved_variation,
                                                                coarse_sums, /*factor=*/7)))
          continue;
        resolution.reference_refinement =
            std::max(resolution.reference_refinement, refinement_factor);
        break;
      }
    }
    return resolution;
  }

 private:
  [[nodiscard]] std::int64_t count_points(int refinement_factor) const {
    return std::int64_t{space_.get_point_count()} * refinement_factor *
           (space_.axes.size() == 2 ? refinement_factor : 1);
  }

  static bool is_reduced(const Lanes& variations, const CellSums& coarse_sums, double factor) {
    for (int lane = 0; lane < interpreter_lane_count; ++lane) {
      if (variations[lane] > std::max(coarse_sums.unresolved_variation[lane] / factor,
                                      1e-7 * coarse_sums.magnitude[lane]))
        return false;
    }
    return true;
  }

  std::vector<NodeId> build_integrands(NodeId source, const Enclosure& enclosure) {
    Graph& graph = model_.graph;
    std::optional<Interval> corners;
    for (int corner = 0; corner < 4; ++corner) {
      const Term value{
          &graph,
          graph
              .rewrite_nodes({&source, 1},
                             [&](NodeId id) {
                               const Node node = graph[id];
                               const int axis = node.index - space_.field_count;
                               return node.op == Op::state
                                          ? graph.make_state(2 * axis + (corner >> axis & 1))
                                          : id;
                             })
              .front()};
      corners = make_hull(corners.value_or(Interval{value, value}), {value, value});
    }
    const Interval range = enclosure.ranges.front();
    const Term unresolved_variation{&graph, enclosure.unresolved.front()};
    const Term excess_variation = maximum(unresolved_variation.make_constant(0),
                                          range.get_width() - 2 * corners->get_width());
    return {range.get_mignitude().id, unresolved_variation.id,
            minimum(unresolved_variation, excess_variation).id};
  }

  // Returns the start time and, if `source` depends on time, 8 quasi-random times and the time at
  // which bisection finds the largest upper bound on |source|.
  std::vector<double> select_times(NodeId source) {
    std::vector<double> times = {model_.start};
    if ((model_.graph[source].dependencies & time_dependency) == 0) return times;
    for (int i = 1; i <= 8; ++i)
      times.push_back(std::lerp(model_.start, model_.end, std::fmod(i * std::numbers::phi, 1)));
    const NodeId bound =
        enclose_over_cell(model_, source, /*is_over_time=*/true).ranges.front().get_magnitude().id;
    Interpreter interpreter(model_.graph, {&bound, 1});
    std::vector<Lanes> edges(4);
    for (std::size_t axis = 0; axis < space_.axes.size(); ++axis)
      set_edges(edges, axis, /*cell=*/0, /*cell_count=*/1);
    const auto get_bound = [&](double start_time, double end_time) {
      interpreter.evaluate_roots(end_time, edges, inputs_, start_time);
      return interpreter[0][0];
    };
    double start_time = model_.start;
    double end_time = model_.end;
    for (int i = 0; i < 40; ++i) {
      const double middle_time = std::midpoint(start_time, end_time);
      (get_bound(start_time, middle_time) >= get_bound(middle_time, end_time) ? end_time
                                                                              : start_time) =
          middle_time;
    }
    times.push_back(end_time);
    return times;
  }

  void set_edges(std::vector<Lanes>& edges, std::size_t axis, std::int64_t cell,
                 std::int64_t cell_count) const {
    for (const int side : {0, 1}) {
      edges[2 * axis + side].fill(space_.axes[axis].coordinates.front() +
                                  space_.lengths[axis] * static_cast<double>(cell + side) /
                                      static_cast<double>(cell_count));
    }
  }

  // A cell is two grid intervals wide, since a periodic grid truncates wavelengths near that size.
  CellSums integrate_cells(double time, int refinement_factor) {
    const auto count_cells = [&](const Axis& axis) { return axis.size / 2 * refinement_factor; };
    const std::int64_t column_count = count_cells(space_.axes.back());
    const std::int64_t row_count = space_.axes.size() == 2 ? count_cells(space_.axes.front()) : 1;
    CellSums sums;
    std::vector<Lanes> edges(4);
    const double area = 1 / static_cast<double>(row_count * column_count);
    for (std::int64_t cell = 0; cell < row_count * column_count; ++cell) {
      set_edges(edges, 0, cell / column_count, row_count);
      set_edges(edges, space_.axes.size() - 1, cell % column_count, column_count);
      interpreter_.evaluate_roots(time, edges, inputs_);
      for (std::size_t i = 0;
           Lanes* sum : {&sums.magnitude, &sums.unresolved_variation, &sums.hidden_variation}) {
        // Skip non-finite values, which can occur at a Dirichlet boundary.
        for (int lane = 0; lane < interpreter_lane_count; ++lane)
          (*sum)[lane] += std::isfinite(interpreter_[i][lane]) ? area * interpreter_[i][lane] : 0;
        ++i;
      }
    }
    return sums;
  }

  Model& model_;
  const Space& space_;
  std::vector<Lanes> inputs_;
  Interpreter interpreter_;
  std::vector<double> times_;
};

}  // namespace

GridResolution analyse_grid_resolution(Model& model) {
  GridResolution combined_resolution;
  for (const NodeId source : find_sources(model)) {
    const Enclosure enclosure = enclose_over_cell(model, source, /*is_over_time=*/false);
    if (enclosure.unresolved.empty()) continue;
    const GridResolution resolution = SourceAnalysis(model, source, enclosure).find_resolution();
    combined_resolution = {
        std::max(combined_resolution.reference_refinement, resolution.reference_refinement),
        std::max(combined_resolution.required_point_count, resolution.required_point_count)};
  }
  return combined_resolution;
}

}  // namespace plume
