// What the bindings of the linear models share: outputs that follow the shape of y.
#pragma once

#include "bindings.hpp"
#include "orthofit/compiled/regularised.hpp"

namespace orthofit::bindings {

// One vector, or the k columns of a matrix.
struct Sides {
  bool several;
  Index k;

  Sides(bool is_matrix, Index columns) : several(is_matrix), k(columns) {}
  explicit Sides(py::handle y)
      : several(fields_of(y).nd == 2), k(several ? fields_of(y).dimensions[1] : 1) {}

  template <class S, class... Sizes>
  Array<S> array(Sizes... leading) const {
    return several ? new_array<S>({leading..., k}) : new_array<S>({leading...});
  }
};

// A number for each right-hand side: a float for a vector.
class PerSide {
 public:
  explicit PerSide(const Sides& sides) {
    if (!sides.several) return;
    Array<double> array = new_array<double>({sides.k});
    data_ = array.mutable_data(), array_ = std::move(array);
  }
  PerSide(const PerSide&) = delete;

  double* data() { return data_; }
  py::object object() const { return array_ ? array_ : py::float_(single_); }

 private:
  double single_ = 0, *data_ = &single_;
  py::object array_;
};

// The operations of a factorisation, for compute().
template <class T>
double work(const MatrixView<T>& A, const MatrixView<T>& y) {
  return double(A.rows) * double(A.cols) * double(A.cols + y.cols);
}

// A float, or the number of a rule.
inline Mu mu_of(py::handle mu) {
  return py::isinstance<py::float_>(mu) ? Mu(mu.cast<double>()) : Mu(MuRule(mu.cast<int>()));
}

// Returns (x, mu, j1, j2) from ridge(x, j1, j2).
template <class S, class Ridge>
py::tuple ridge_fields(const Sides& sides, Index n, double operations, const Ridge& ridge) {
  Array<S> x = sides.array<S>(n);
  PerSide j1(sides), j2(sides);
  const MatrixView<S> solution = output(x);
  const RidgeSummary summary =
      compute([&] { return ridge(solution, j1.data(), j2.data()); }, operations);
  raise_unless_ok(summary);
  return py::make_tuple(x, summary.mu, j1.object(), j2.object());
}

// Returns (x, cost, unique, singular_values, ambiguous) from tls(x, singular_values, ambiguous).
template <class S, class Tls>
py::tuple tls_fields(const Sides& sides, Index n, Index exact, double operations, const Tls& tls) {
  Array<S> x = sides.array<S>(n);
  Array<double> values = new_array<double>({std::max<Index>(0, n + sides.k - exact)});
  AmbiguousColumns ambiguous;
  const auto summary = compute(
      [&, to = output(x), sigma = values.mutable_data()] { return tls(to, sigma, ambiguous); },
      operations);
  raise_unless_ok(summary);
  return py::make_tuple(x, summary.cost, summary.unique, values, ambiguous);
}

}  // namespace orthofit::bindings
