// Checks of arguments, and their messages. A failed check throws std::invalid_argument, which
// reaches Python as a ValueError. The checks of weights are in base/weights.hpp.
#pragma once

#include <cmath>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "orthofit/compiled/iteration.hpp"
#include "orthofit/compiled/memory.hpp"

namespace orthofit {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = 3.14159265358979323846;

// The parts, printed one after another.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Refuses an argument, with the parts as the message.
template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  throw std::invalid_argument(concat(parts...));
}

// The message is built only if the condition fails, so its parts should be plain values.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

// Reports that valid arguments have no answer. This is a status, not an exception.
template <class... Parts>
void set_no_solution(Outcome& outcome, const Parts&... parts) {
  outcome.status = Status::no_solution;
  outcome.message = concat(parts...);
}

// Gives a summary the status and message of an outcome, and keeps the rest.
inline void set_outcome(Outcome& summary, Outcome outcome) { summary = std::move(outcome); }

// For a vector argument, which has `size` entries.
inline void require_size(const char* name, Index size, Index needed) {
  require(size == needed, name, " has ", size, " entries; it needs ", needed);
}

// For a matrix argument, or the place for a result.
template <class T>
void require_shape(const char* name, const MatrixView<T>& M, Index rows, Index cols) {
  require(M.rows == rows && M.cols == cols, name, " is ", M.rows, " x ", M.cols, "; it must be ",
          rows, " x ", cols);
}

// What messages call an entry, such as "y[3]" or "A[3, 1]".
std::string entry_name(const std::string& name, Index i);
std::string entry_name(const std::string& name, Index i, Index j);

// The same for an argument such as y, which is one vector or `count` of them as columns.
std::string entry_name_in_vectors(const std::string& name, Index i, Index j, Index count);

inline bool is_finite(double a) { return std::isfinite(a); }
inline bool is_finite(Complex a) { return std::isfinite(a.real()) && std::isfinite(a.imag()); }

// Refuses the NaN or infinite value that is called `entry`.
[[noreturn]] void fail_not_finite(const std::string& entry, Complex value);

// These name the first entry that is NaN or infinite.
template <class S>
void require_finite(const char* name, VectorView<const S> v);
// M may be the rows of a longer argument, from `first_row` on.
template <class S>
void require_finite(const char* name, MatrixView<const S> M, Index first_row = 0);

// For an argument such as y, which is one vector or several as columns.
template <class S>
void require_finite_vectors(const char* name, MatrixView<const S> columns, Index first_row = 0);

void check_options(const IterationOptions& options);

void check_max_cost(double max_cost);

void check_penalty(double penalty);

}  // namespace orthofit
