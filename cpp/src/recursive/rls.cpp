// Recursive least squares ("Lecture 3: Applications"): the estimate x after each row of a stream,
// at O(n^2) for a row. This file checks the arguments, and hands the rows to a GivensRls or, if
// there is a window, to a WindowedRls.
#include "base/checks.hpp"
#include "base/weights.hpp"
#include "orthofit/compiled/recursive.hpp"
#include "recursive/givens_rls.hpp"
#include "recursive/windowed_rls.hpp"

namespace orthofit::compiled {
namespace {

template <class S>
void check_rls_options(Index n, const RlsOptions<S>& options) {
  require(n >= 1 && n <= RLS<S>::kMaxSize, "n is ", n, "; it must be from 1 to ", RLS<S>::kMaxSize);
  require(options.forgetting > 0 && options.forgetting <= 1, "forgetting is ", options.forgetting,
          "; it must be in (0, 1]");
  require(options.ridge >= 0 && is_finite(options.ridge), "ridge is ", options.ridge,
          "; it must be finite and not negative");
  const VectorView<const S> x0{options.x0.data(), Index(options.x0.size())};
  if (x0.size > 0) require_size("x0", x0.size, n);
  require_finite("x0", x0);
  if (options.window) {
    require(*options.window >= 1, "window is ", *options.window, "; it must be at least 1");
  }
}

template <class S>
double rls_bytes(Index n, const RlsOptions<S>& options) {
  return options.window ? WindowedRls<S>::bytes(n, *options.window) : GivensRls<S>::bytes(n);
}

}  // namespace

template <class S>
struct RLS<S>::Impl {
  Impl(Index size, const RlsOptions<S>& given) : n(size), options(given) {
    check_rls_options(n, options);
    require_memory(options.window ? "RLS with a window" : "RLS", rls_bytes(n, options));
    if (options.window) {
      windowed = std::make_unique<WindowedRls<S>>(n, options);
    } else {
      givens.emplace(n, options);
    }
  }

  // Returns action(method) for the method that is in use.
  template <class Action>
  auto visit(const Action& action) {
    if (windowed) return action(*windowed);
    return action(*givens);
  }

  const Index n;
  const RlsOptions<S> options;
  // Exactly one is present.
  std::optional<GivensRls<S>> givens;
  std::unique_ptr<WindowedRls<S>> windowed;
};

template <class S>
RLS<S>::RLS(Index n, const RlsOptions<S>& options) : impl_(std::make_unique<Impl>(n, options)) {}

template <class S>
RLS<S>::RLS(const RlsSnapshot<S>& snapshot) : RLS(snapshot.n, snapshot.options) {
  require(snapshot.count >= 0, kDamagedRls);
  impl_->visit([&](auto& method) { method.load(snapshot); });
}

template <class S>
RlsSnapshot<S> RLS<S>::snapshot() const {
  RlsSnapshot<S> snapshot;
  snapshot.n = size();
  snapshot.options = options();
  snapshot.count = count();
  impl_->visit([&](const auto& method) { method.save(snapshot); });
  return snapshot;
}

template <class S>
RLS<S>::RLS(const RLS& other) : RLS(other.snapshot()) {}

template <class S>
RLS<S>& RLS<S>::operator=(const RLS& other) {
  *this = RLS(other);
  return *this;
}

template <class S>
RLS<S>::RLS(RLS&&) noexcept = default;

template <class S>
RLS<S>& RLS<S>::operator=(RLS&&) noexcept = default;

template <class S>
RLS<S>::~RLS() = default;

template <class S>
S RLS<S>::update(VectorView<const S> a, S y, double weight) {
  require_size("a", a.size, size());
  require_finite("a", a);
  require(is_finite(y), "y is ", y, "; it must be finite and not masked");
  require(weight >= 0 && is_finite(weight), "weight is ", weight,
          "; it must be finite and not negative");
  S error;
  RlsRows<S> row;
  row.A = as_column(a).transposed();
  row.y = {&y, 1};
  row.weights = {&weight, 1};
  row.errors = &error;
  if (impl_->windowed) {
    impl_->windowed->run(row);
  } else {
    impl_->givens->update(row);
  }
  return error;
}

template <class S>
void RLS<S>::run(MatrixView<const S> A, VectorView<const S> y, VectorView<const double> weights,
                 S* errors, S* path) {
  require(A.cols == size(), "A has ", A.cols, " columns; it needs ", size());
  require(y.size == A.rows, "y has ", y.size, " entries, but A has ", A.rows, " rows");
  require_finite("A", A);
  require_finite("y", y);
  check_weights("weights", weights, A.rows);
  RlsRows<S> rows;
  rows.A = A;
  rows.y = y;
  rows.weights = weights;
  rows.errors = errors;
  rows.path = path;
  impl_->visit([&](auto& method) { method.run(rows); });
}

template <class S>
void RLS<S>::reset() {
  impl_->visit([](auto& method) { method.reset(); });
}

template <class S>
void RLS<S>::x(S* out) const {
  impl_->visit([&](const auto& method) { method.estimate(out); });
}

template <class S>
Outcome RLS<S>::covariance(S* out) const {
  Outcome outcome;
  if (rank() < size()) {
    set_no_solution(outcome, "there is no covariance yet: the rows so far have rank ", rank(),
                    " of ", size(), "; add more rows, or use a ridge");
    return outcome;
  }
  impl_->visit([&](const auto& method) { method.covariance(out); });
  return outcome;
}

template <class S>
Index RLS<S>::size() const {
  return impl_->n;
}

template <class S>
Index RLS<S>::rank() const {
  return impl_->visit([](const auto& method) { return method.rank(); });
}

template <class S>
std::int64_t RLS<S>::count() const {
  return impl_->visit([](const auto& method) -> std::int64_t { return method.count(); });
}

template <class S>
const RlsOptions<S>& RLS<S>::options() const {
  return impl_->options;
}

template class RLS<double>;
template class RLS<Complex>;

}  // namespace orthofit::compiled
