// For options structs whose iteration has defaults of its own.
#pragma once

#include "bindings.hpp"

namespace orthofit::bindings {

// As iteration_options, but None leaves the default of Options.
template <class Options>
Options options_from(const py::tuple& given) {
  const IterationOptions read = iteration_options(given);
  Options options;
  if (!given[0].is_none()) options.max_iterations = read.max_iterations;
  if (!given[1].is_none()) options.tolerance = read.tolerance;
  options.callback = read.callback;
  return options;
}

}  // namespace orthofit::bindings
