#include "regression/fit.hpp"

#include "base/orders.hpp"
#include "base/weights.hpp"
#include "least_squares/ambiguous.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/problem.hpp"
#include "least_squares/scaling.hpp"
#include "least_squares/stiff.hpp"
#include "linalg/norms.hpp"
#include "linalg/rank.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// F is improved if the condition number is above this. The standard errors come from F, which has
// a relative error of about epsilon times that number, so they keep 13 digits or more.
constexpr double kWellConditioned = 200;

// Refinement ends once a step moves the fitted values by no more than
//   kResidualTolerance * |residual| + kExactFitTolerance * |y|.
// The first is a twentieth of epsilon, and the second is near the precision of double-double. It
// also ends if a step is not half of the one before, or after kMostPasses.
constexpr double kResidualTolerance = 1e-17;
constexpr double kExactFitTolerance = 1e-30;
constexpr int kMostPasses = 9;

// As powers of two: the widest ratio between the units of two columns, and the largest scale of a
// coefficient. Beyond them, products with the data could overflow.
constexpr int kWidestUnitRatio = 600;
constexpr int kLargestScaleExponent = 900;

// A move to the least norm has failed if it lengthens the coefficients by more than this part,
// which leaves room for the rounding error of an ill-conditioned change of basis.
constexpr double kLengthTolerance = 1e-9;

// The rank-revealing QR factorisation of W^1/2 [A y], after column j was divided by units[j].
struct DesignQr {
  TruncatedQr<double> qr;
  Vector<double> units;
  double rss = 0;  // only with stiff weights; otherwise the refinement finds it
};

// Folds in the weighted rows of A, or of A F^T unless F is null. If the triangle has a column for
// y, that is folded in too.
void fold_design(const kernels::Design& design, const Pairs* F, const Response& response,
                 Triangle<double>& triangle) {
  PartialFolds<Triangle<double>> folds(triangle, task_count(design));
  for_each_block(design, F, [&](Index task, Index first, MatrixView<const double> block) {
    const Response own = response.segment(first, block.rows);
    const Vector<double> y = triangle.k() > 0 ? own.scaled_y() : Vector<double>();
    const Vector<double> weights = own.scaled_weights();
    Triangle<double>& part = task == 0 ? triangle : folds.part(task);
    part.add(block, {y.data(), block.rows, triangle.k(), 1, 1}, vector_view(weights));
  });
  folds.merge_into_total();
}

// The units for a rank decision on scaled columns: the norms that their rounding errors go by.
// `norms` are those of the design, whose first column is the ones if there is an intercept.
Vector<double> own_units(const Vector<double>& norms, const RegressionModel& model) {
  Vector<double> units = norms;
  for (Index j = 1; j < model.n; ++j) {
    if (model.polynomial) {
      // A Chebyshev polynomial has the error of values near 1, even if it vanishes at every site.
      units[j] = std::max(norms[j], norms[0]);
    } else if (model.intercept) {
      // A column has the error of its size before it was centred.
      units[j] = std::hypot(norms[j], model.centres[j - 1] * norms[0]);
    }
  }
  return units;
}

// The units for a rank decision on the columns as given. Each is the norm that the longest of the
// caller's columns would have in that column's scale, so dividing restores their proportions.
Vector<double> common_units(const Vector<double>& norms, const RegressionModel& model) {
  int least_exponent = std::numeric_limits<int>::max();
  for (Index j = 0; j < model.n; ++j) {
    if (norms[j] > 0) least_exponent = std::min(least_exponent, column_exponent(model, j));
  }
  Vector<double> units = Vector<double>::Ones(model.n);
  for (Index j = 0; j < model.n; ++j) {
    if (norms[j] == 0) continue;
    const int exponent = column_exponent(model, j) - least_exponent;
    units[j] = std::ldexp(1.0, std::min(exponent, kWidestUnitRatio));
  }
  const double longest = norms.cwiseQuotient(units).maxCoeff();
  if (longest > 0) units *= longest;
  return units;
}

// A column that was cut for its size alone becomes one of zeros. Its rounding error would otherwise
// tie it to the other columns, and leave their coefficients undetermined too. `sizes` are the norms
// of the columns beside the longest.
void zero_negligible_columns(TruncatedQr<double>& qr, const Vector<double>& sizes, Index rows) {
  for (Index j = qr.rank(); j < sizes.size(); ++j) {
    if (sizes[qr.order[j]] <= rounding_level(rows)) qr.rows.col(j).setZero();
  }
}

// The number of rows of M = [R z] before those that vanish. With too few sites for a polynomial's
// degree, the lowest degrees are enough.
Index leading_rank(const Matrix<double>& M, double rcond) {
  const Index n = M.rows();
  Index rank = n;
  while (rank > 1 && M.row(rank - 1).head(n).norm() <= rcond) --rank;
  return rank;
}

DesignQr factor_plain(const kernels::Design& design, const Response& response,
                      const RegressionModel& model, double rcond, bool scale_columns) {
  const Index n = design.n;
  Triangle<double> triangle(n, 1);
  fold_design(design, nullptr, response, triangle);
  Matrix<double> M = rows_of(triangle);
  const Vector<double> norms = column_norms(view(M.leftCols(n)));
  DesignQr result;
  result.units = scale_columns ? own_units(norms, model) : common_units(norms, model);
  for (Index j = 0; j < n; ++j) {
    if (result.units[j] == 0) result.units[j] = 1;
    M.col(j) /= result.units[j];
  }

  const Index rank = design.polynomial ? leading_rank(M, rcond) : n;
  const MatrixView<const double> R11 = submatrix(triangle.R(), 0, 0, rank, rank);
  if (is_clearly_nonsingular(R11, result.units.data(), singular_value_floor(rcond, n))) {
    result.qr.rows = M.topRows(rank);
    result.qr.order = natural_order(n);
  } else {
    result.qr = truncated_qr(std::move(M), n, rcond);
  }
  if (!scale_columns) {
    zero_negligible_columns(result.qr, norms.cwiseQuotient(result.units), design.X.rows);
  }
  return result;
}

// The stiff solver scales each column by its own size, which would turn rounding error into data.
void zero_columns_of_rounding_error(Matrix<double>& A, const RegressionModel& model, double rcond) {
  const Vector<double> norms = column_norms(view(A));
  const Vector<double> units = own_units(norms, model);
  for (Index j = 0; j < model.n; ++j) {
    if (norms[j] <= rcond * units[j]) A.col(j).setZero();
  }
}

DesignQr factor_stiff(const kernels::Design& design, const Response& response,
                      const RegressionModel& model, double rcond, bool scale_columns) {
  const Index m = design.X.rows, n = design.n;

  Matrix<double> A = stored_design(design);
  Vector<double> units = Vector<double>::Ones(n);
  if (scale_columns) {
    zero_columns_of_rounding_error(A, model, rcond);
  } else {
    units = common_units(column_norms(view(A)), model);
    for (Index j = 0; j < n; ++j) A.col(j) /= units[j];
  }
  const Vector<double> y = response.scaled_y();
  const Vector<double> weights = response.scaled_weights();
  LinearProblem<double> problem{};
  problem.A = view(A);
  problem.Y = view(y);
  problem.weights = vector_view(weights);
  problem.rcond = rcond;
  problem.scale_columns = scale_columns;
  StiffReduction<double> stiff =
      reduce_stiff(problem, check_weights("weights", problem.weights, m));

  DesignQr result;
  result.qr = std::move(stiff.kept);
  result.qr.rows *= stiff.unit;
  result.qr.rows.col(n) /= stiff.scales[n];
  if (!scale_columns) zero_negligible_columns(result.qr, column_norms(view(A)), m);
  result.units = units.cwiseQuotient(stiff.scales.head(n));
  result.rss = abs2(stiff.residuals[0]);
  return result;
}

// R^-T
RowMatrix<double> inverse_transposed(MatrixView<const double> R) {
  RowMatrix<double> inverse = RowMatrix<double>::Identity(R.cols, R.cols);
  solve_upper_adjoint(R, out(inverse));
  return inverse;
}

// Sets the model's x to the basic solution, which is zero in the dependent columns, and its factor
// to R11^-T in the basic columns. Returns an estimate of the condition number of R11.
double set_basic_solution(const DesignQr& factored, RegressionModel& model) {
  const TruncatedQr<double>& qr = factored.qr;
  const Index n = model.n, r = qr.rank();
  const RowMatrix<double> inverse = inverse_transposed(qr.R11());
  Vector<double> basic = qr.rows.col(n);
  solve_upper(qr.R11(), MatrixView<double>{basic.data(), r, 1, 1, 1});

  RowMatrix<double> F = RowMatrix<double>::Zero(r, n);
  model.x = zero_pairs(n);
  double condition = 0;
  for (Index i = 0; i < r; ++i) {
    const Index column = qr.order[i];
    F.col(column) = inverse.col(i) / factored.units[column];
    high_part(model.x, column) = basic[i] / factored.units[column];
    condition = std::max(condition, safe_norm(inverse.col(i)) * safe_norm(qr.rows.col(i)));
  }
  model.factor = pairs_of(view(F));
  return condition;
}

// Rows that span the kernel of A. Row j has a 1 in dependent column j, and 0 in the other ones.
Pairs kernel_basis(const DesignQr& factored) {
  const auto& [qr, units, rss] = factored;
  const Index n = units.size(), r = qr.rank();
  const Matrix<double> K = dependence_coefficients(qr);
  RowMatrix<double> kernel = RowMatrix<double>::Zero(n - r, n);
  for (Index j = 0; j < n - r; ++j) {
    const Index dependent = qr.order[r + j];
    kernel(j, dependent) = 1;
    for (Index i = 0; i < r; ++i) {
      const Index basic = qr.order[i];
      kernel(j, basic) = -K(i, j) * units[dependent] / units[basic];
    }
  }
  return pairs_of(view(kernel));
}

// A fit of deficient rank, seen in the caller's coefficients. Those are S x, up to their scales.
class CallersCoefficients {
 public:
  CallersCoefficients(const DesignQr& factored, const RegressionModel& model)
      : n_(model.n),
        basis_change_(basis_change(model)),
        S_(map(as_matrix(basis_change_, n_).high)),
        scales_(n_) {
    for (Index j = 0; j < n_; ++j) {
      const int exponent = -column_exponent(model, j);
      scales_[j] =
          std::ldexp(1.0, std::clamp(exponent, -kLargestScaleExponent, kLargestScaleExponent));
    }
    // The equations R x = z become (R S^-1) (S x) = z.
    const Index r = factored.qr.rank();
    Matrix<double> M = factored.qr.unpermuted();
    for (Index j = 0; j < n_; ++j) M.col(j) *= factored.units[j];
    solve_upper_adjoint(view(S_), out(M.leftCols(n_)).transposed());
    // The powers of a single site at 0 vanish, and rounding error must not stand in for them.
    const bool is_one_site_at_zero = model.polynomial && r == 1 && model.centres[0] == 0;
    if (is_one_site_at_zero) M.middleCols(1, n_ - 1).setZero();
    if (!M.allFinite()) return;
    norms_ = normalise_columns(out(M.leftCols(n_)));
    qr_ = truncated_qr_of_rank(std::move(M), n_, r);
    qr_->noise = factored.qr.noise;
  }

  // Whether their equations fit in float64. The next two functions need that.
  bool is_in_range() const { return qr_.has_value(); }

  // A coefficient is determined if its column is basic, and no other column depends on it.
  std::vector<bool> determined() const {
    const Matrix<double> K = dependence_coefficients(*qr_);
    std::vector<bool> result(n_, false);
    for (Index i = 0; i < qr_->rank(); ++i) result[qr_->order[i]] = K.row(i).isZero(0);
    return result;
  }

  // The x, as a column in float64, whose coefficients have the least norm.
  RowMatrix<double> least_norm_x() const {
    RowMatrix<double> x = least_norm_minimiser<double>(*qr_, norms_.cwiseProduct(scales_));
    x = x.cwiseProduct(scales_);
    solve_upper(view(S_), out(x));
    return x;
  }

  // The norm of the coefficients of x.
  double norm(const Pairs& x) const {
    Pairs coefficients = pair_product(as_row(x, n_), as_matrix(basis_change_, n_).transposed());
    for (Index j = 0; j < n_; ++j) high_part(coefficients, j) /= scales_[j];
    return safe_norm(as_row(coefficients, n_).high.row(0));
  }

 private:
  const Index n_;
  const Pairs basis_change_;
  const RowMatrix<double> S_;  // the same in float64
  Vector<double> scales_;      // coefficient j is (S x)_j / scales_[j]
  Vector<double> norms_;       // by which the columns of qr_ were divided
  std::optional<TruncatedQr<double>> qr_;
};

// Moves the basic solution along the kernel, which keeps the fitted values in double-double.
void move_to_least_norm(const CallersCoefficients& coefficients, const TruncatedQr<double>& qr,
                        RegressionModel& model) {
  const Index n = model.n, r = qr.rank();
  const RowMatrix<double> target = coefficients.least_norm_x();
  Pairs steps = zero_pairs(n - r);
  for (Index j = 0; j < n - r; ++j) high_part(steps, j) = target(qr.order[r + j], 0);
  Pairs moved = model.x;
  add_pair_product(moved, as_row(steps, n - r), as_matrix(model.kernel, n));
  // The powers of a timestamp are too alike for a target in float64, and then x stays.
  const bool has_succeeded =
      coefficients.norm(moved) <= (1 + kLengthTolerance) * coefficients.norm(model.x);
  if (has_succeeded) model.x = std::move(moved);
}

// Sets the model's kernel, and chooses the x of least norm in the caller's coefficients. Returns
// which of those are determined.
std::vector<bool> resolve_deficient_rank(DesignQr factored, double rcond,
                                         const DesignOptions& options, RegressionModel& model) {
  TruncatedQr<double>& qr = factored.qr;
  if (options.has_stiff_weights) qr.scale_to_unit_pivots();
  qr.noise = rcond;
  model.kernel = kernel_basis(factored);

  const CallersCoefficients coefficients(factored, model);
  if (!coefficients.is_in_range()) return std::vector<bool>(model.n, false);
  move_to_least_norm(coefficients, qr, model);
  return coefficients.determined();
}

// F <- R^-T F, where R is the triangle of W^1/2 A F^T. That matrix is well conditioned.
void improve_factor(const kernels::Design& design, const Response& response, Index rank, Pairs& F) {
  Triangle<double> triangle(rank, 0);
  fold_design(design, &F, response, triangle);
  const Pairs correction = pairs_of(view(inverse_transposed(triangle.R())));
  F = pair_product(as_matrix(correction, rank), as_matrix(F, design.n));
}

// Refines the model's x. Writes the residuals, and returns their weighted sum of squares.
double refine(const kernels::Design& design, const Response& response, double y_norm,
              RegressionModel& model, double* residuals) {
  const Index n = model.n;
  const PairsView F = as_matrix(model.factor, n);
  double previous_step = kInfinity;
  for (int pass = 1;; ++pass) {
    const Pairs sums = residual_sums(design, model.x, response, residuals);
    const double rss = high_part(sums, n);
    // These are the residual's components along the orthonormal columns of W^1/2 A F^T.
    const Pairs components = pair_product(as_row(sums, n), F.transposed());
    const PairsView row = as_row(components, F.high.rows);
    add_pair_product(model.x, row, F);

    const double step = safe_norm(row.high.row(0));  // of the fitted values
    const double tolerance = kResidualTolerance * std::sqrt(rss) + kExactFitTolerance * y_norm;
    const bool is_converging = step < previous_step / 2;
    if (step <= tolerance || !is_converging || pass == kMostPasses) return rss;
    previous_step = step;
  }
}

}  // namespace

DesignFit fit_design(const kernels::Design& design, const Response& response,
                     const DesignOptions& options, RegressionModel& model, double* residuals) {
  const Index n = design.n;
  const double rcond = checked_rcond({}, design.X.rows, n, options.scale_columns);
  const auto factor = options.has_stiff_weights ? factor_stiff : factor_plain;
  const DesignQr factored = factor(design, response, model, rcond, options.scale_columns);
  const double condition = set_basic_solution(factored, model);
  model.sizes.assign(factored.units.begin(), factored.units.end());

  DesignFit fit;
  fit.rank = factored.qr.rank();
  fit.determined = fit.rank == n ? std::vector<bool>(n, true)
                                 : resolve_deficient_rank(factored, rcond, options, model);
  if (options.has_stiff_weights) {
    fit.rss = factored.rss;
    return fit;
  }
  if (condition > kWellConditioned) improve_factor(design, response, fit.rank, model.factor);
  const double y_norm = safe_norm(factored.qr.rows.col(n));
  fit.rss = refine(design, response, y_norm, model, residuals);
  return fit;
}

}  // namespace orthofit
