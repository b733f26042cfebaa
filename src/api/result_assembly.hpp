// Builds a Result from the values that the stages return.
#pragma once

#include "ensemble/session.hpp"

namespace plume {

// `requested_settings` holds the problem's settings. Sets neither the scores nor the total time.
Result assemble_result(RunSession& session, const Settings& requested_settings,
                       const PreparedMethod& method, EnsembleSummary summary);

}  // namespace plume
