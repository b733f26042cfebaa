// The summary of a posterior, as CSV.
#include <fmt/format.h>

#include "io/csv.hpp"
#include "io/sinks.hpp"

namespace plume {
namespace {

class PosteriorCsv final : public InferOutput {
 public:
  explicit PosteriorCsv(const std::filesystem::path& file) : file_(file) {}

  void write_result(const Problem& /*problem*/, const InferResult& result) override {
    std::string text = "parameter,mean,sd,q2.5,q50,q97.5,ess_bulk,rhat\n";
    const auto append_row = [&](const std::string& name, const Statistics& statistics,
                                double ess = NAN, double rhat = NAN) {
      text += csv::quote_field(name) + ',';
      for (const double value : {statistics.mean, statistics.sd, statistics.lower_quantile,
                                 statistics.median, statistics.upper_quantile, ess, rhat})
        csv::append_number(text, value, ',');
      text.back() = '\n';
    };
    const std::vector<std::string>& names = result.run.shape.inputs.elements;
    for (std::size_t i = 0; i < names.size(); ++i)
      append_row(names[i], result.estimates[i].statistics, result.estimates[i].ess_bulk,
                 result.estimates[i].rhat);
    for (std::size_t mode_index = 0; mode_index < result.modes.size() && result.modes.size() > 1;
         ++mode_index) {
      append_row(fmt::format("mode {} weight", mode_index + 1),
                 {result.modes[mode_index].weight, NAN, NAN, NAN, NAN, 0});
      for (std::size_t i = 0; i < names.size(); ++i)
        append_row(fmt::format("mode {}: {}", mode_index + 1, names[i]),
                   result.modes[mode_index].parameters[i]);
    }
    file_.append_bytes(text);
  }
  void commit_output() override { file_.commit_file(); }

 private:
  PendingFile file_;
};

}  // namespace

std::unique_ptr<InferOutput> open_posterior_csv(const std::filesystem::path& file) {
  return std::make_unique<PosteriorCsv>(file);
}

}  // namespace plume
