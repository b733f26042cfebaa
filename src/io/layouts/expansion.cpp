// The result of `plume pce`, with its surrogate.
#include <algorithm>

#include "io/layouts/common.hpp"

namespace plume::layout {
namespace {

class ExpansionWriter final : public PceOutput {
 public:
  explicit ExpansionWriter(std::unique_ptr<Store> store) : owned_store_(std::move(store)) {}

  void write_result(const Problem& problem, const PceResult& result) override {
    const Variable root = store_.get_root();
    const std::vector<int> cell_dimensions = write_summary(store_, root, result.run);
    std::vector<std::string> names;
    for (const SurrogateInput& input : result.surrogate.inputs) names.push_back(input.name);
    const int input_dimension = define_labelled_dimension(store_, root, "input", names);
    write_doubles(root, "sd_solver", cell_dimensions, result.solver_sd);
    write_doubles(root, "S1", {cell_dimensions[0], cell_dimensions[1], input_dimension},
                  result.first_order);
    write_doubles(root, "ST", {cell_dimensions[0], cell_dimensions[1], input_dimension},
                  result.total_order);
    const Variable source = store_.define_variable(root, "source", DataType::int8, cell_dimensions);
    const StatisticsSource flags[] = {StatisticsSource::expansion,
                                      StatisticsSource::input_independent,
                                      StatisticsSource::sampling};
    store_.write_attribute(source, "flag_values", DataType::int8, std::size(flags), flags);
    store_.write_attribute(source, "flag_meanings", "expansion flat sampling");
    store_.write_values(source, result.sources.data());

    write_attributes(store_, "pce", problem, result.run);
    store_.write_attribute(root, "pce_settings", to_toml(result.settings));
    store_.write_attribute(root, "nodes", DataType::int64, 1, &result.node_count);
    store_.write_attribute(root, "failed_nodes", DataType::int64, 1, &result.failed_node_count);
    if (result.first_unconverged_time)
      store_.write_attribute(root, "unconverged_from", DataType::float64, 1,
                             &*result.first_unconverged_time);
    write_surrogate(result.surrogate, cell_dimensions, input_dimension);
    store_.close_file();
  }

  void commit_output() override { store_.commit_file(); }

 private:
  void write_doubles(Variable group, const char* name, const std::vector<int>& dimensions,
                     const std::vector<double>& values) const {
    store_.write_values(store_.define_variable(group, name, DataType::float64, dimensions),
                        values.data());
  }

  void write_surrogate(const Surrogate& surrogate, const std::vector<int>& cell_dimensions,
                       int input_dimension) const {
    const Variable group = store_.define_group("surrogate");
    store_.write_attribute(group, "kind", to_string(surrogate.kind));
    const int term_dimension = store_.define_dimension(group, "term", surrogate.get_term_count());
    const int order_dimension =
        store_.define_dimension(group, "order", surrogate.inputs.front().alpha.size());
    store_.write_values(
        store_.define_variable(group, "orders", DataType::int32, {term_dimension, input_dimension}),
        surrogate.orders.data());
    write_doubles(group, "coefficients", {cell_dimensions[0], cell_dimensions[1], term_dimension},
                  surrogate.coefficients);
    write_doubles(group, "error", cell_dimensions, surrogate.error);
    if (!surrogate.noise.empty()) {
      write_doubles(group, "noise", cell_dimensions, surrogate.noise);
      write_doubles(
          group, "covariance_root",
          {store_.define_dimension(group, "row", surrogate.get_term_count()), term_dimension},
          surrogate.covariance_root);
    }
    std::vector<signed char> logarithmic_flags;
    for (const SurrogateInput& input : surrogate.inputs)
      logarithmic_flags.push_back(input.is_logarithmic ? 1 : 0);
    store_.write_values(
        store_.define_variable(group, "logarithmic", DataType::int8, {input_dimension}),
        logarithmic_flags.data());
    for (const auto& [name, field] : input_scalar_fields) {
      std::vector<double> values;
      for (const SurrogateInput& input : surrogate.inputs) values.push_back(input.*field);
      write_doubles(group, name, {input_dimension}, values);
    }
    for (const auto& [name, field] : input_vector_fields) {
      std::vector<double> values;
      for (const SurrogateInput& input : surrogate.inputs)
        std::ranges::copy(input.*field, std::back_inserter(values));
      write_doubles(group, name, {input_dimension, order_dimension}, values);
    }
  }

  std::unique_ptr<Store> owned_store_;
  Store& store_ = *owned_store_;
};

}  // namespace

std::unique_ptr<PceOutput> open_expansion(std::unique_ptr<Store> store) {
  return std::make_unique<ExpansionWriter>(std::move(store));
}

}  // namespace plume::layout
