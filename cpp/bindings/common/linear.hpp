// What the bindings of the linear models share. A is m x n, and y is a vector or has k columns.
// Each output has a last axis of length k unless y is a vector.
#pragma once

#include "orthofit/compiled/projections.hpp"
#include "orthofit/compiled/regularised.hpp"
#include "orthofit/compiled/total_least_squares.hpp"
#include "solving.hpp"

namespace orthofit::bindings {

// The shape of y after its first axis.
struct Sides {
  bool several = false;  // whether y is a matrix, even of one column
  Index k = 1;

  // A new array with these axes, and then that of the columns of y if it has one.
  template <class S, class... Sizes>
  Array<S> array(Sizes... leading) const {
    return several ? Array<S>::empty({leading..., k}) : Array<S>::empty({leading...});
  }
};

// The argument y.
template <class S>
struct RightSides : MatrixView<const S> {
  Sides sides;
};

template <class S>
struct Convert<RightSides<S>> : AnnotatedAsArray {
  static bool read(py::handle source, RightSides<S>& y) {
    const bool accepted = Convert<MatrixView<const S>>::read(source, y);
    if (!accepted) return false;
    y.sides.several = axis_count(source) == 2;
    y.sides.k = y.cols;
    return true;
  }
};

// A number for each column of y: an array, or a float if y is a vector.
class PerSide {
 public:
  void allocate(const Sides& sides) {
    if (sides.several) several_ = Array<double>::empty({sides.k});
  }
  double* data() { return several_.object() ? several_.data() : &single_; }
  py::object object() const { return several_.object() ? several_.object() : py::float_(single_); }

 private:
  double single_ = 0;
  Array<double> several_;
};

template <>
struct Convert<PerSide> : OneWay {
  static py::object write(const PerSide& value) { return value.object(); }
  static std::string annotation(Stub&) { return "FloatOrArray"; }
};

template <>
struct Convert<Mu> : OneWay {
  static bool read(py::handle source, Mu& mu) {
    if (PyFloat_Check(source.ptr())) {
      mu = PyFloat_AS_DOUBLE(source.ptr());
      return true;
    }
    mu.emplace<MuRule>();
    return Convert<MuRule>::read(source, std::get<MuRule>(mu));
  }
  static std::string annotation(Stub& stub) {
    return "float | " + Convert<MuRule>::annotation(stub);
  }
};

// About the operations of a QR factorisation of A that is applied to k columns.
template <class T>
double qr_operations(const MatrixView<T>& A, Index k = 0) {
  return double(A.rows) * double(A.cols) * double(A.cols + k);
}

// The same for a QR factorisation of [A y].
template <class T>
double augmented_qr_operations(const MatrixView<T>& A, const MatrixView<T>& y) {
  return qr_operations(A, y.cols) + qr_operations(y, y.cols);
}

// ---- Options.

inline void describe(Fields& fields, RankOptions& options) {
  fields.option("scale_columns", options.scale_columns);
}

template <class S>
void describe(Fields& fields, RidgeOptions<S>& options) {
  fields.option("B", options.B);
  fields.option("z", options.z);
  fields.option("weights", options.weights);
}

inline void describe(Fields& fields, TlsOptions& options) { fields.option("exact", options.exact); }

// ---- Results.

// An answer, and the columns of A of which the Python layer warns.
template <class T>
struct WithAmbiguous {
  T answer;
  AmbiguousColumns ambiguous;

  void describe(Fields& fields) {
    fields.add("answer", answer);
    fields.add("ambiguous", ambiguous);
  }
};

// The same for a stack.
template <class T>
struct WithAmbiguousMask {
  T answer;
  Array<bool> ambiguous;  // count x n

  void describe(Fields& fields) {
    fields.add("answer", answer);
    fields.add("ambiguous", ambiguous);
  }
};

template <class S>
struct LstsqFit {
  Array<S> x;
  PerSide rss;
  LstsqSummary summary;

  void allocate(const Sides& sides, Index n) {
    x = sides.array<S>(n);
    rss.allocate(sides);
  }

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
    fields.add("rank", summary.rank);
  }
};

template <class S>
struct RidgeFit {
  Array<S> x;
  PerSide j1, j2;
  RidgeSummary summary;

  void allocate(const Sides& sides, Index n) {
    x = sides.array<S>(n);
    j1.allocate(sides);
    j2.allocate(sides);
  }

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("mu", summary.mu);
    fields.add("j1", j1);
    fields.add("j2", j2);
  }
};

// The columns of [A y] that are not exact. The solver refuses a list of exact ones that is too
// long.
inline Index noisy_column_count(Index n, Index k, const TlsOptions& options) {
  return std::max<Index>(0, n + k - Index(options.exact.size()));
}

template <class S>
struct TlsFit {
  Array<S> x;
  Array<double> singular_values;
  TlsSummary summary;
  std::optional<Array<S>> R;
  Index rows = 0;

  S* triangle() const { return R ? R->data() : nullptr; }

  void allocate(const Sides& sides, Index m, Index n, const TlsOptions& options) {
    rows = m;
    if (m > n) R = Array<S>::empty({n, n});
    x = sides.array<S>(n);
    singular_values = Array<double>::empty({noisy_column_count(n, sides.k, options)});
  }

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("cost", summary.cost);
    fields.add("unique", summary.unique);
    fields.add("singular_values", singular_values);
    fields.add("_R", R);
    fields.add("_rows", rows);
  }
};

}  // namespace orthofit::bindings
