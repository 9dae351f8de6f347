#include "low_rank/sparse_lines.hpp"

#include "base/threads.hpp"
#include "linalg/noise_factors.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {
namespace {

// An observation of the pattern, and its position among the lines.
struct Entry {
  Index line, place;
  Index i, j;  // in D
  double weight;
};

// Calls f(Entry) in the order of the rows of D, whichever the lines are.
template <class F>
void each_entry(const Pattern& pattern, LineKind kind, const F& f) {
  const Index m = Index(pattern.rows.size()), n = Index(pattern.cols.size());
  InterruptPacer pacer;
  for (Index a = 0; a < m; ++a) {
    pacer.count(n);
    for (Index b = 0; b < n; ++b) {
      const Index i = pattern.rows[a], j = pattern.cols[b];
      const double weight = pattern.weight(i, j);
      if (!(weight > 0)) continue;
      const Index line = kind == LineKind::row ? a : b;
      const Index place = kind == LineKind::row ? b : a;
      f(Entry{line, place, i, j, weight});
    }
  }
}

// Sets `start`, `longest` and `balance`. The balance of a place is about the root of the geometric
// mean of its weights.
void count_and_balance(const Pattern& pattern, SparseLines& data) {
  // A weight below this share of the heaviest in its place is as good as zero, and counts in the
  // mean as if it were that share. An empirical choice.
  constexpr double kLeastShare = 1e-26;
  std::vector<double> least(data.length());
  if (pattern.noise.weights) {
    each_entry(pattern, data.kind, [&](const Entry& entry) {
      least[entry.place] = std::max(least[entry.place], kLeastShare * entry.weight);
    });
  }

  std::vector<Index> in_place(data.length());
  Vector<double>& exponents = data.balance;  // their sums, until they are replaced below
  each_entry(pattern, data.kind, [&](const Entry& entry) {
    ++data.start[entry.line + 1];
    ++in_place[entry.place];
    const double weight = std::max(entry.weight, least[entry.place]);
    if (weight != 1) exponents[entry.place] += std::ilogb(weight);
  });
  for (Index i = 0; i < data.length(); ++i) {
    const double half_mean = exponents[i] / double(std::max<Index>(1, 2 * in_place[i]));
    data.balance[i] = std::ldexp(1.0, int(half_mean));
  }
  for (Index j = 0; j < data.lines(); ++j) {
    data.longest = std::max(data.longest, data.start[j + 1]);
    data.start[j + 1] += data.start[j];
  }
}

// Stores the balanced observations, and scales them to unit size.
void store_entries(const Pattern& pattern, const Vector<double>& offset, SparseLines& data) {
  const Index count = data.count();
  data.index.resize(count);
  data.value.resize(count);
  data.weight.resize(count);
  std::vector<Index> next = data.start;
  double largest = 0;
  double largest_offset = 0;
  each_entry(pattern, data.kind, [&](const Entry& entry) {
    const Index k = next[entry.line];
    ++next[entry.line];
    const double balance = data.balance[entry.place];
    const double shift = offset[entry.j];
    data.index[k] = int(entry.place);
    data.value[k] = (pattern.D(entry.i, entry.j) - shift) * balance;
    data.weight[k] = entry.weight / balance / balance;
    largest = std::max(largest, std::abs(data.value[k]) * std::sqrt(data.weight[k]));
    if (shift != 0) {
      largest_offset = std::max(largest_offset, std::abs(shift) * std::sqrt(entry.weight));
    }
  });
  require(is_finite(largest), kWeightedDataOverflow);

  data.unit = 1 / unit_scale(largest);
  data.offset_norm = largest_offset / data.unit * std::sqrt(double(count));
  for (Index k = 0; k < count; ++k) {
    data.value[k] /= data.unit;
    data.total += data.weight[k] * abs2(data.value[k]);
  }
}

// Divides the whitener's columns as the values from `first` on have been multiplied.
std::shared_ptr<const RowMatrix<double>> balanced(RowMatrix<double> whitener,
                                                  const SparseLines& data, Index first) {
  for (Index k = 0; k < whitener.cols(); ++k) {
    whitener.col(k) /= data.balance[data.index[first + k]];
  }
  return std::make_shared<const RowMatrix<double>>(std::move(whitener));
}

// The columns of D that a line observes.
std::vector<Index> observed_columns(const Pattern& pattern, const SparseLines& data, Index line) {
  std::vector<Index> columns;
  columns.reserve(data.count(line));
  for (Index k = data.start[line]; k < data.start[line + 1]; ++k) {
    columns.push_back(pattern.cols[data.index[k]]);
  }
  return columns;
}

// Complete rows with a common covariance share one whitener.
bool shares_whitener(const Pattern& pattern, Index row) {
  const bool is_complete = pattern.count_in_row(row) == Index(pattern.cols.size());
  return is_complete && pattern.noise.row_cov.count == 1;
}

// A row's observed entries have the covariance that is left when the others are struck out.
void whiten_rows(const Pattern& pattern, SparseLines& data) {
  std::shared_ptr<const RowMatrix<double>> shared;
  for (Index line = 0; line < data.lines(); ++line) {
    const bool can_share = shares_whitener(pattern, pattern.rows[line]);
    LineGroup& group = data.groups.emplace_back();
    group.first = line;
    group.count = 1;
    if (shared && can_share) {
      group.whitener = shared;
      continue;
    }
    check_interrupt();
    RowCovFactor factor(pattern, pattern.rows[line], observed_columns(pattern, data, line));
    group.whitener = balanced(std::move(factor.whitener), data, data.start[line]);
    if (can_share) shared = group.whitener;
  }
}

// Says what is wrong with a weight matrix whose given row has no positive pivot.
[[noreturn]] void fail_not_definite(const RowMatrix<double>& upper, Index row) {
  factor_weight_matrix(upper);  // which throws if the matrix is indefinite
  fail("weight_matrix is singular at its row ", row,
       "; lra needs it positive definite, apart from rows and columns of zeros, to know which "
       "entries are observed");
}

// The rows of the weight matrix that are not zero: first the unobserved entries, then `observed`,
// which is in ascending order.
std::vector<Index> unobserved_first(const RowMatrix<double>& upper,
                                    const std::vector<Index>& observed) {
  std::vector<Index> order;
  for (Index e = 0; e < upper.rows(); ++e) {
    const bool is_observed = std::binary_search(observed.begin(), observed.end(), e);
    if (upper(e, e) > 0 && !is_observed) order.push_back(e);
  }
  order.insert(order.end(), observed.begin(), observed.end());
  return order;
}

// The missing entries are free, which leaves the Schur complement as the weight of the others. If
// they are eliminated first, its factor is the trailing block of the Cholesky factor.
void whiten_all(const Pattern& pattern, SparseLines& data) {
  std::vector<Index> observed;
  pattern.each_observed([&](Index i, Index j) { observed.push_back(i * pattern.D.cols + j); });
  const RowMatrix<double>& upper = pattern.weight_matrix();
  const std::vector<Index> order = unobserved_first(upper, observed);

  const Index n = Index(order.size());
  RowMatrix<double> ordered = RowMatrix<double>::Zero(n, n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) {
      ordered(i, j) = upper(std::min(order[i], order[j]), std::max(order[i], order[j]));
    }
  }
  const OrderedCholesky factor(std::move(ordered));
  if (factor.dependent_row) fail_not_definite(upper, order[*factor.dependent_row]);

  const Index count = Index(observed.size());
  LineGroup& group = data.groups.emplace_back();
  group.first = 0;
  group.count = data.lines();
  group.whitener = balanced(factor.R.bottomRightCorner(count, count), data, 0);
}

}  // namespace

RowCovFactor::RowCovFactor(const Pattern& pattern, Index row, const std::vector<Index>& columns) {
  const std::string name = pattern.row_cov_name(row);
  OrderedCholesky factor(checked_covariance(name.c_str(), pattern.row_cov(row), columns));
  if (factor.dependent_row) fail_singular_covariance(name.c_str(), columns[*factor.dependent_row]);
  R = std::move(factor.R);

  const Index n = R.rows();
  whitener.setIdentity(n, n);
  for (Index i = 0; i < n; ++i) {
    check_interrupt_unless_brief(i * i / 2);
    back_substitute(view(R.topLeftCorner(i + 1, i + 1)), &whitener(i, 0));
  }
}

double SparseLines::bytes(const Pattern& pattern) {
  constexpr double kBytesPerObservation = sizeof(int) + 2 * sizeof(double);
  double bytes = kBytesPerObservation * double(pattern.count);
  if (!pattern.noise.row_cov.first) return bytes;
  for (const Index i : pattern.rows) {
    if (shares_whitener(pattern, i)) continue;
    bytes += sizeof(double) * abs2(double(pattern.count_in_row(i)));
  }
  return bytes;
}

SparseLines::SparseLines(const Pattern& pattern, const Vector<double>& offset, LineKind line_kind)
    : kind(line_kind) {
  start.assign(pattern.kept(kind).size() + 1, 0);
  balance.setZero(Index(pattern.kept(other_kind(kind)).size()));
  count_and_balance(pattern, *this);
  store_entries(pattern, offset, *this);
  if (pattern.noise.row_cov.first) whiten_rows(pattern, *this);
  if (pattern.noise.weight_matrix) whiten_all(pattern, *this);
}

}  // namespace orthofit
