// The summary of an expansion, and a surrogate's predictions, as CSV.
#include <fmt/format.h>

#include <ranges>

#include "core/files.hpp"
#include "core/text.hpp"
#include "io/csv.hpp"
#include "io/sinks.hpp"
#include "pce/predict.hpp"

namespace plume {
namespace {

using csv::append_number;
using csv::quote_field;

class ExpansionCsv final : public PceOutput {
 public:
  explicit ExpansionCsv(const std::filesystem::path& file) : file_(file) {}

  void write_result(const Problem& /*problem*/, const PceResult& result) override {
    const Surrogate& surrogate = result.surrogate;
    const std::size_t input_count = surrogate.inputs.size();
    const csv::LabelColumns labels(result.run.shape.variables);
    std::string header = "time," + labels.coordinate_header + "variable,mean,sd,sd_solver";
    for (const SurrogateInput& input : surrogate.inputs)
      header += ',' + quote_field("S1_" + input.name) + ',' + quote_field("ST_" + input.name);
    file_.append_bytes(header + '\n');
    csv::write_records(
        file_, std::ssize(result.sources), 4 + 2 * input_count,
        [&](std::int64_t cell_index, std::string& text) {
          append_number(text, surrogate.times[cell_index / surrogate.variables.size()], ',');
          text += labels.row_labels[cell_index % surrogate.variables.size()];
          for (const double value :
               {result.run.summary[cell_index].mean, result.run.summary[cell_index].sd,
                result.solver_sd[cell_index]})
            append_number(text, value, ',');
          for (std::size_t i = cell_index * input_count; i < (cell_index + 1) * input_count; ++i) {
            append_number(text, result.first_order[i], ',');
            append_number(text, result.total_order[i], ',');
          }
          text.back() = '\n';
        });
  }

  void commit_output() override { file_.commit_file(); }

 private:
  PendingFile file_;
};

}  // namespace

std::unique_ptr<PceOutput> open_expansion_csv(const std::filesystem::path& file) {
  return std::make_unique<ExpansionCsv>(file);
}

void predict_table(const Surrogate& surrogate, const std::filesystem::path& table,
                   const std::filesystem::path& output) {
  if (get_extension(output) != ".csv")
    throw InputError(fmt::format("predictions are written as CSV; {} must end in .csv",
                                 quote_text(output.string())));
  const auto names = surrogate.inputs | std::views::transform(&SurrogateInput::name) |
                     std::ranges::to<std::vector>();
  const std::vector<double> points = read_points(Table::read_table(table, names), surrogate);
  const std::size_t input_count = surrogate.inputs.size();
  PendingFile file(output);
  file.append_bytes("row,time,variable,value,sd\n");
  csv::write_records(
      file, static_cast<std::int64_t>(points.size() / input_count), 4 * surrogate.get_cell_count(),
      [&](std::int64_t row_index, std::string& text) {
        const Prediction prediction = evaluate_surrogate(
            surrogate, std::span(points).subspan(row_index * input_count, input_count));
        for (std::size_t cell_index = 0; cell_index < surrogate.get_cell_count(); ++cell_index) {
          append_number(text, row_index, ',');
          append_number(text, surrogate.times[cell_index / surrogate.variables.size()], ',');
          text += quote_field(surrogate.variables[cell_index % surrogate.variables.size()]) + ',';
          append_number(text, prediction.values[cell_index], ',');
          append_number(text, prediction.sds[cell_index], '\n');
        }
      });
  file.commit_file();
}

}  // namespace plume
