#pragma once

#include <string>

namespace plume::cuda {

// Architectures are numbered as in sm_90.
bool is_architecture_supported(int architecture);

// Concatenates `preamble`, the CUDA entry point and `body`, and expands their includes.
std::string assemble_source(const std::string& preamble, const std::string& body);

struct CompileResult {
  std::string cubin;
  std::string log;  // holds the assembler's count of registers and spills
};

// Throws Error.
CompileResult compile_cubin(const std::string& source, int architecture);

// Returns the cubin of `source` from the kernel cache, compiling it on a miss.
std::string get_cached_cubin(const std::string& source, int architecture);

}  // namespace plume::cuda
