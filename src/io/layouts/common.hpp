// Layout elements shared by the results of all commands.
#pragma once

#include "io/sinks.hpp"
#include "io/store.hpp"

namespace plume::layout {

inline constexpr int format_version = 1;

using Variable = Store::Variable;

// Defines a dimension and its coordinate variable, writes `values`, and returns the dimension id.
template <class T>
int define_coordinate(Store& store, Variable group, const std::string& name, DataType type,
                      const std::vector<T>& values) {
  const int dimension = store.define_dimension(group, name, values.size());
  store.write_values(store.define_variable(group, name, type, {dimension}),
                     static_cast<const void*>(values.data()));
  return dimension;
}

// Like define_coordinate, for text values.
int define_labelled_dimension(Store& store, Variable group, const char* name,
                              const std::vector<std::string>& labels);

// Writes the dimensions `time` and `variable` and the statistics over them, and returns both ids.
std::vector<int> write_summary(Store& store, Variable group, const Result& result);

void write_attributes(Store& store, std::string_view command, const Problem& problem,
                      const Result& result);

// The numeric members of SurrogateInput, with their variable names in the file.
inline constexpr std::pair<const char*, double SurrogateInput::*> input_scalar_fields[] = {
    {"centre", &SurrogateInput::centre},
    {"scale", &SurrogateInput::scale},
    {"low", &SurrogateInput::min_z},
    {"high", &SurrogateInput::max_z}};
inline constexpr std::pair<const char*, std::vector<double> SurrogateInput::*>
    input_vector_fields[] = {{"alpha", &SurrogateInput::alpha}, {"beta", &SurrogateInput::beta}};

// docs/outputs.md, docs/pce.md and docs/infer.md specify these layouts.
std::unique_ptr<Sink> open_ensemble(std::unique_ptr<Store> store, bool stores_trajectories);
std::unique_ptr<PceOutput> open_expansion(std::unique_ptr<Store> store);
std::unique_ptr<InferOutput> open_posterior(std::unique_ptr<Store> store);

}  // namespace plume::layout
