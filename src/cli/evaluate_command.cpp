#include <memory>
#include <string>

#include "cli/commands.hpp"
#include "core/files.hpp"
#include "plume/surrogate.hpp"

namespace plume::cli {

void add_evaluate_command(CLI::App& program) {
  struct FilePaths {
    std::string result, table, output;
  };
  const auto files = std::make_shared<FilePaths>();
  CLI::App& command =
      *program.add_subcommand("evaluate", "Evaluate a saved surrogate at new inputs");
  command.add_option("RESULT", files->result, "A .nc file from plume pce")->required();
  command.add_option("--table", files->table, "A row of inputs for each point")
      ->type_name("FILE")
      ->required();
  command.add_option("-o,--output", files->output, "The predictions, as .csv")
      ->type_name("FILE")
      ->required();
  command.callback([files] {
    check_distinct_paths({files->result, files->table}, {files->output});
    predict_table(read_surrogate(files->result), files->table, files->output);
  });
}

}  // namespace plume::cli
