// Formatting helpers shared by the reports of all commands.
#pragma once

#include "plume/report.hpp"

namespace plume::report {

std::string format_line(std::string_view label, const std::string& text);
// Joins the non-empty `sentences` into one message.
std::string join_sentences(const std::vector<std::string>& sentences);
std::string format_number(double value, int significant_digits);
// Returns the solver settings and diagnostics, then `command_specific_text`, then the timings.
std::string format_heading(const Result& result, const std::string& command_specific_text);

}  // namespace plume::report
