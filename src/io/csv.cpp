// An ensemble's summary and trajectories as CSV.
#include "io/csv.hpp"
#include "io/sinks.hpp"

namespace plume {
namespace {

using csv::append_number;
using csv::quote_field;
using csv::write_records;

class SummaryCsv final : public FileSink {
 public:
  using FileSink::FileSink;

  [[nodiscard]] bool needs_chunks() const override { return false; }

  void finish_output(const Problem& /*problem*/, const Result& result) override {
    const Shape& shape = result.shape;
    const csv::LabelColumns labels(shape.variables);
    file_.append_bytes("time," + labels.coordinate_header +
                       "variable,mean,sd,q2.5,q50,q97.5,count\n");
    write_records(file_, std::ssize(shape.times), 7 * shape.variables.size(),
                  [&](std::int64_t time_index, std::string& text) {
                    for (std::size_t variable_index = 0; variable_index < shape.variables.size();
                         ++variable_index) {
                      append_row(text, shape.times[time_index], labels.row_labels[variable_index],
                                 result.at(time_index, variable_index));
                    }
                  });
    std::string text;
    for (std::size_t i = 0; i < result.stop_summary.size(); ++i)
      append_row(text, NAN, quote_field(shape.stop_variables.elements[i]) + ',',
                 result.stop_summary[i]);
    file_.append_bytes(text);
  }

 private:
  static void append_row(std::string& text, double time, const std::string& label,
                         const Statistics& statistics) {
    append_number(text, time, ',');
    text += label;
    for (const double value : {statistics.mean, statistics.sd, statistics.lower_quantile,
                               statistics.median, statistics.upper_quantile})
      append_number(text, value, ',');
    append_number(text, statistics.count, '\n');
  }
};

class TrajectoryCsv final : public FileSink {
 public:
  using FileSink::FileSink;

  void begin_output(const Shape& shape) override {
    shape_ = shape;
    // Lower bound on the file size: one digit and one comma per value.
    file_.require_space(get_trajectory_bytes(shape) / 4);
    const csv::LabelColumns labels(shape.variables);
    std::string header = "realisation,time," + labels.coordinate_header;
    // A spatial problem has one row per grid point.
    const bool is_spatial = !labels.coordinate_header.empty();
    coordinate_fields_.assign(
        labels.coordinate_fields.begin(),
        labels.coordinate_fields.begin() +
            static_cast<std::ptrdiff_t>(is_spatial ? shape.variables.arrays[0].size : 1));
    for (const ArrayInfo& array : shape.variables.arrays) {
      for (std::size_t i = 0; i < (is_spatial ? 1 : array.size); ++i) {
        header +=
            quote_field(is_spatial ? array.name : shape.variables.elements[array.offset + i]) + ',';
        columns_.emplace_back(array.offset + i, is_spatial && array.size > 1 ? 1 : 0);
      }
    }
    if (shape.stop_variables.size() > 0) header += "stop time,";
    header.back() = '\n';
    if (!file_.is_resumed()) file_.append_bytes(header);
    for (const double time : shape.times) append_number(time_fields_.emplace_back(), time, ',');
  }

  void consume_chunk(const Chunk& chunk) override {
    const std::size_t variable_count = shape_.variables.size();
    write_records(file_, chunk.realisation_count, time_fields_.size() * variable_count,
                  [&](std::int64_t member_index, std::string& text) {
                    const std::string realisation_field =
                        std::to_string(chunk.first_index + member_index) + ',';
                    std::string stop_time_field;
                    if (shape_.stop_variables.size() > 0)
                      append_number(stop_time_field,
                                    chunk.status[member_index] == Status::stopped
                                        ? chunk.valid_until[member_index]
                                        : NAN,
                                    ',');
                    for (std::size_t time_index = 0; time_index < time_fields_.size();
                         ++time_index) {
                      for (std::size_t point_index = 0; point_index < coordinate_fields_.size();
                           ++point_index) {
                        ((text += realisation_field) += time_fields_[time_index]) +=
                            coordinate_fields_[point_index];
                        for (const auto& [first_element, point_stride] : columns_)
                          append_number(text,
                                        chunk.values[(time_index * variable_count + first_element +
                                                      point_index * point_stride) *
                                                         chunk.stride +
                                                     member_index],
                                        ',');
                        (text += stop_time_field).back() = '\n';
                      }
                    }
                  });
    // Extrapolates the file size from the formatted size of the first chunk.
    if (chunk.first_index == 0 && chunk.realisation_count >= 64)
      file_.require_space(0.95 * static_cast<double>(file_.get_size()) /
                          static_cast<double>(chunk.realisation_count) *
                          static_cast<double>(shape_.realisation_count));
  }

 private:
  std::vector<std::string> coordinate_fields_;
  // Per column: the element index at the first grid point, and the stride between grid points.
  std::vector<std::pair<std::size_t, std::size_t>> columns_;
  Shape shape_;
  std::vector<std::string> time_fields_;
};

}  // namespace

std::unique_ptr<Sink> open_summary_csv(const std::filesystem::path& file) {
  return std::make_unique<SummaryCsv>(file);
}
std::unique_ptr<Sink> open_trajectory_csv(const std::filesystem::path& file) {
  return std::make_unique<TrajectoryCsv>(file);
}

}  // namespace plume
