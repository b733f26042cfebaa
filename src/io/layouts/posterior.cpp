// A posterior, in ArviZ's layout.
#include "io/layouts/array_definer.hpp"
#include "io/transposer.hpp"

namespace plume::layout {
namespace {

class PosteriorWriter final : public InferOutput {
 public:
  explicit PosteriorWriter(std::unique_ptr<Store> store) : owned_store_(std::move(store)) {}

  void write_result(const Problem& problem, const InferResult& result) override {
    std::vector<std::int64_t> draw_indices(result.draw_count);
    std::iota(draw_indices.begin(), draw_indices.end(), 0);
    const Shape& shape = result.run.shape;
    write_arrays(define_draw_group("posterior", result, draw_indices), shape.inputs, result.values,
                 result.chain_count * result.draw_count, 1);

    const DrawGroup sample_stats = define_draw_group("sample_stats", result, draw_indices);
    store_.write_values(
        store_.define_variable(sample_stats.id, "lp", DataType::float64, sample_stats.dimensions),
        result.log_density.data());
    std::vector<std::int32_t> modes = result.mode_indices;
    for (std::int32_t& mode : modes) ++mode;
    store_.write_values(
        store_.define_variable(sample_stats.id, "mode", DataType::int32, sample_stats.dimensions),
        modes.data());

    DrawGroup predictions =
        define_draw_group("predictions", result, result.predictive_draw_indices);
    predictions.dimensions.push_back(
        define_coordinate(store_, predictions.id, "time", DataType::float64, shape.times));
    write_arrays(predictions, shape.variables, result.trajectories, shape.realisation_count,
                 std::ssize(shape.times));
    write_observations(result);
    write_estimates(result);
    write_attributes(store_, "infer", problem, result.run);
    store_.write_attribute(store_.get_root(), "infer_settings", to_toml(result.settings));
    const std::pair<const char*, std::int64_t> counts[] = {{"converged", result.has_converged},
                                                           {"proposals", result.proposal_count},
                                                           {"accepted", result.accepted_count},
                                                           {"failed", result.failed_count}};
    for (const auto& [name, count] : counts)
      store_.write_attribute(store_.get_root(), name, DataType::int64, 1, &count);
    store_.close_file();
  }
  void commit_output() override { store_.commit_file(); }

 private:
  struct DrawGroup {
    Variable id;
    std::vector<int> dimensions;
  };

  DrawGroup define_draw_group(const char* name, const InferResult& result,
                              const std::vector<std::int64_t>& draws) {
    const Variable group = store_.define_group(name);
    std::vector<std::int64_t> chains(result.chain_count);
    std::iota(chains.begin(), chains.end(), 0);
    return {group,
            {define_coordinate(store_, group, "chain", DataType::int64, chains),
             define_coordinate(store_, group, "draw", DataType::int64, draws)}};
  }

  // `values` are [time][element][member].
  void write_arrays(const DrawGroup& group, const NameList& names,
                    const std::vector<double>& values, std::int64_t member_count,
                    std::int64_t time_count) {
    ArrayDefiner array_definer(store_, group.id, {});
    array_definer.reserve_names(names);
    for (const ArrayInfo& array : names.arrays) {
      std::vector<double> transposed_values(member_count * time_count * array.size);
      Transposer{values.data(), member_count, time_count, std::ssize(names)}.copy_members(
          transposed_values.data(), 0, member_count, static_cast<std::int64_t>(array.offset),
          static_cast<std::int64_t>(array.size));
      store_.write_values(array_definer.define_array(array, DataType::float64, group.dimensions),
                          transposed_values.data());
    }
  }

  void write_observations(const InferResult& result) {
    if (result.observations.empty()) return;
    const Variable observed_group = store_.define_group("observed_data");
    const DrawGroup predictive_group =
        define_draw_group("posterior_predictive", result, result.predictive_draw_indices);
    ArrayDefiner name_allocator(store_, observed_group, {"chain", "draw"});
    for (const Observations& column : result.observations) {
      const std::string name = name_allocator.allocate_name(column.name);
      const std::string time_name = name_allocator.allocate_name(name + "_time");
      const int time_dimension =
          define_coordinate(store_, observed_group, time_name, DataType::float64, column.times);
      store_.write_values(
          store_.define_variable(observed_group, name, DataType::float64, {time_dimension}),
          column.values.data());
      for (const Axis& axis : column.space_axes) {
        store_.write_values(
            store_.define_variable(observed_group,
                                   name_allocator.allocate_name(name + "_" + axis.name),
                                   DataType::float64, {time_dimension}),
            axis.coordinates.data());
      }
      std::vector<int> dimensions = predictive_group.dimensions;
      dimensions.push_back(define_coordinate(store_, predictive_group.id, time_name,
                                             DataType::float64, column.times));
      store_.write_values(
          store_.define_variable(predictive_group.id, name, DataType::float64, dimensions),
          column.replicates.data());
      if (!column.discrepancy.empty())
        store_.write_values(
            store_.define_variable(predictive_group.id,
                                   name_allocator.allocate_name(name + "_discrepancy"),
                                   DataType::float64, dimensions),
            column.discrepancy.data());
    }
  }

  void write_estimates(const InferResult& result) {
    const Variable group = store_.define_group("plume");
    write_summary(store_, group, result.run);
    const int parameter_dimension =
        define_labelled_dimension(store_, group, "parameter", result.run.shape.inputs.elements);
    for (const auto& [name, field] : {std::pair("ess_bulk", &ParameterEstimate::ess_bulk),
                                      {"ess_tail", &ParameterEstimate::ess_tail},
                                      {"rhat", &ParameterEstimate::rhat}}) {
      std::vector<double> values;
      for (const ParameterEstimate& estimate : result.estimates) values.push_back(estimate.*field);
      store_.write_values(
          store_.define_variable(group, name, DataType::float64, {parameter_dimension}),
          values.data());
    }
    std::vector<std::int64_t> mode_numbers;
    std::vector<double> weights;
    std::vector<double> means;
    std::vector<double> sds;
    for (const Mode& mode : result.modes) {
      mode_numbers.push_back(std::ssize(mode_numbers) + 1);
      weights.push_back(mode.weight);
      for (const Statistics& statistics : mode.parameters) {
        means.push_back(statistics.mean);
        sds.push_back(statistics.sd);
      }
    }
    const int mode_dimension =
        define_coordinate(store_, group, "mode", DataType::int64, mode_numbers);
    store_.write_values(
        store_.define_variable(group, "mode_weight", DataType::float64, {mode_dimension}),
        weights.data());
    store_.write_values(store_.define_variable(group, "mode_mean", DataType::float64,
                                               {mode_dimension, parameter_dimension}),
                        means.data());
    store_.write_values(store_.define_variable(group, "mode_sd", DataType::float64,
                                               {mode_dimension, parameter_dimension}),
                        sds.data());
  }

  std::unique_ptr<Store> owned_store_;
  Store& store_ = *owned_store_;
};

}  // namespace

std::unique_ptr<InferOutput> open_posterior(std::unique_ptr<Store> store) {
  return std::make_unique<PosteriorWriter>(std::move(store));
}

}  // namespace plume::layout
