// The reusable QR factorisation.
#include "common/linear.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

template <class S>
void describe(Fields& fields, compiled::QrFactors<const S>& factors) {
  fields.add("Q", factors.Q);
  fields.add("R", factors.R);
  fields.option("R_pinv", factors.R_pinv);
  fields.add("rank", factors.rank);
  fields.include(factors.options);
}

namespace {

template <class S>
struct QrFactorisation {
  Array<S> Q_transposed;  // so that the columns of Q are contiguous
  Array<S> R;
  std::optional<Array<S>> R_pinv;  // only if rank < n
  Index rank = 0;

  void describe(Fields& fields) {
    fields.add("Q_transposed", Q_transposed);
    fields.add("R", R);
    fields.add("R_pinv", R_pinv);
    fields.add("rank", rank);
  }
};

template <class S>
WithAmbiguous<QrFactorisation<S>> qr(MatrixView<const S> A, const RankOptions& options) {
  const Index p = std::min(A.rows, A.cols);
  WithAmbiguous<QrFactorisation<S>> found;
  QrFactorisation<S>& arrays = found.answer;
  arrays.Q_transposed = Array<S>::empty({p, A.rows});
  arrays.R = Array<S>::empty({p, A.cols});
  arrays.R_pinv = Array<S>::empty({A.cols, p});

  compiled::QrFactors<S> factors;
  factors.Q = arrays.Q_transposed.matrix().transposed();
  factors.R = arrays.R.matrix();
  factors.R_pinv = arrays.R_pinv->matrix();
  factors.options = options;
  raise_unless_ok(
      compute(qr_operations(A), [&] { return compiled::qr(A, factors, &found.ambiguous); }));
  arrays.rank = factors.rank;
  if (factors.rank == A.cols) arrays.R_pinv.reset();
  return found;
}

// Of a product with Q and a solve with R.
template <class S>
double solve_operations(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  const Index n = factors.R.cols;
  return double(y.rows + n) * double(n * y.cols);
}

template <class S>
Array<S> qr_solve(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  Array<S> x = y.sides.template array<S>(factors.R.cols);
  raise_unless_ok(compute(solve_operations(factors, y),
                          [&] { return compiled::qr_solve(factors, y, x.matrix()); }));
  return x;
}

template <class S>
Array<S> qr_project(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  Array<S> projection = y.sides.template array<S>(factors.Q.rows);
  raise_unless_ok(compute(solve_operations(factors, y),
                          [&] { return compiled::qr_project(factors, y, projection.matrix()); }));
  return projection;
}

template <class S>
struct NestedFits {
  Array<S> x;
  Array<double> rss;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
  }
};

template <class S>
NestedFits<S> qr_nested(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  const Index n = factors.R.cols;
  NestedFits<S> fits;
  fits.x = y.sides.template array<S>(n, n);
  fits.rss = y.sides.template array<double>(n);
  raise_unless_ok(
      compute([&] { return compiled::qr_nested(factors, y, fits.x.data(), fits.rss.data()); }));
  return fits;
}

}  // namespace

void bind_qr(Scope& module) {
  module.define("qr", {"A"}, qr<double>, qr<Complex>);
  module.define("qr_solve", {"factors", "y"}, qr_solve<double>, qr_solve<Complex>);
  module.define("qr_project", {"factors", "y"}, qr_project<double>, qr_project<Complex>);
  module.define("qr_nested", {"factors", "y"}, qr_nested<double>, qr_nested<Complex>);
}

}  // namespace orthofit::bindings
