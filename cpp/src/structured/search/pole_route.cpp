// The route for series with common poles. A Hankel matrix has rank at most r if its series is
//
//   w(t) = c_1 z_1^t + ... + c_r z_r^t,
//
// or a limit of such sums. So the search of fit_exponentials over the poles z solves the problem,
// and its work does not depend on the height of the matrix. Under a weight matrix it runs on the
// whitened series.
#include "exponentials/discrete/basis.hpp"
#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/modes.hpp"
#include "exponentials/discrete/search.hpp"
#include "exponentials/discrete/steady.hpp"
#include "exponentials/discrete/subspace.hpp"
#include "structured/inner/weight_matrix.hpp"
#include "structured/search/kernel_fit.hpp"
#include "structured/search/routes.hpp"
#include "structured/search/whitened_series.hpp"

namespace orthofit {
namespace {

// A side lobe of the weights up to this height is no worse than that of an even record, 0.22.
constexpr double kHarmlessLobe = 0.27;

// The poles that a kernel of one channel stands for.
template <class S>
Poles poles_of_kernel(const Matrix<S>& kernel, const std::vector<Index>& rows) {
  const Matrix<S> R = kernel(Eigen::all, rows);
  if (R.rows() == 1) return polynomial_roots<S>(R.transpose());
  return shift_poles<S>(completed_rows(R).bottomRows(R.cols() - R.rows()).adjoint());
}

// The polynomial of the poles, as a kernel of one row and unit norm. It is empty if it overflows.
template <class S>
Matrix<S> kernel_of(const Projection<S>& fit, const std::vector<Index>& rows) {
  const Vector<S> polynomial = monic_polynomial<S>(fit.poles());
  Matrix<S> kernel(1, polynomial.size());
  for (Index k = 0; k < polynomial.size(); ++k) kernel(0, rows[k]) = polynomial[k];
  kernel /= kernel.cwiseAbs().maxCoeff();
  kernel.normalize();
  if (!kernel.allFinite()) return {};
  return kernel;
}

// The modes over the height of the matrix, as rows. They span its columns.
template <class S>
Matrix<S> image_of(const Projection<S>& fit, const std::vector<Index>& rows) {
  const Index height = Index(rows.size());
  Matrix<S> image(fit.order, height);
  Basis<S> basis(fit.clusters, height);
  basis.each_chunk(0, height, [&](Index first, MatrixView<const S> chunk) {
    for (Index t = 0; t < chunk.rows; ++t) image.col(rows[first + t]) = map(chunk.row(t));
  });
  return image;
}

// For one channel, whose rows these are.
template <class S>
void describe_subspace(const Projection<S>& fit, const std::vector<Index>& rows,
                       Solution<S>& solution) {
  if (Index(rows.size()) == fit.order + 1) {
    solution.kernel = kernel_of(fit, rows);
  } else {
    solution.image = image_of(fit, rows);
  }
}

// The series of a mosaic as the records of one signal. Each is copied so that it is contiguous,
// with zeros in its gaps. The signal has only the diagonal of a weight matrix.
template <class S>
class GatheredSeries {
 public:
  GatheredSeries(const SlraTask<S>& task, const Mosaic& mosaic)
      : task_(task), mosaic_(mosaic), signal_(gather()) {}

  // With no start, it searches.
  Solution<S> solve(Index order, const Poles& start) {
    if (task_.data.weight_matrix) return solve_whitened(order, start);
    Solution<S> solution;
    const PoleFit<S> fit =
        fit_poles(signal_, order, PoleStart{start}, Annulus(), task_.progress, solution.summary);
    if (!solution.summary.ok()) return solution;
    return solution_of(fit);
  }

  const Signal<S>& signal() const { return signal_; }

  Solution<S> solution_of(const PoleFit<S>& fit) const {
    Solution<S> solution;
    fit.loop().summarise(task_.progress, solution.summary);
    solution.approx = task_.data.values;
    for (size_t i = 0; i < series_.size(); ++i) {
      map(series_[i].in(solution.approx.data())) = fit.projection().fitted(signal_, i);
    }
    solution.summary.cost = task_.cost(solution.approx);
    solution.poles = fit.poles();
    const bool is_plain_hankel = mosaic_.channels() == 1 && task_.data.layout.phi.size() == 0;
    if (is_plain_hankel) describe_subspace(fit.projection(), mosaic_.rows[0], solution);
    return solution;
  }

  // Leaves out the pole, or conjugate pair, whose loss raises the cost least.
  Poles without_weakest(const Poles& poles) const {
    Poles best;
    double lowest = kInfinity;
    for (size_t i = 0; i < poles.size(); ++i) {
      const Poles others = without_pole(poles, i);
      const double cost = cost_of_poles(signal_, others);
      if (i == 0 || cost < lowest) {
        best = others;
        lowest = cost;
      }
    }
    return best;
  }

 private:
  Solution<S> solve_whitened(Index order, const Poles& start) {
    WhitenedSeries<S> series(*task_.data.weight_matrix, series_, signal_);
    Signal<S>& whitened = series.signal();
    Progress silent = Progress::unwatched();
    const PoleSearch<S> plain_search(signal_, silent);
    PoleFit<S> fit(whitened, start.empty() ? plain_search.subspace_start(order) : start);
    fit.descend(task_.progress);
    const bool may_search = start.empty() && task_.progress.options().max_iterations > 0;
    if (may_search && !is_plainly_right(whitened, fit)) {
      fit = search_whitened(whitened, plain_search, std::move(fit));
    }
    return is_finite(fit.cost()) ? solution_of(fit) : Solution<S>();
  }

  // A whitened series shows the modes that loud, correlated noise hides. But it is a sum of
  // exponentials only as far as the weight matrix treats all times alike, so the search of the
  // plain series gives a start too.
  PoleFit<S> search_whitened(const Signal<S>& whitened, const PoleSearch<S>& plain_search,
                             PoleFit<S> first) const {
    const Index order = first.order();
    const PoleSearch<S> search(whitened, task_.progress);
    std::vector<PoleFit<S>> fits = {std::move(first)};
    const auto add_start = [&](const Poles& poles) {
      fits.push_back(search.rough_fit(poles));
      sort_distinct(fits);
    };
    add_start(search.subspace_start(order));
    if (is_plainly_right(whitened, fits[0])) return search.improved(std::move(fits[0]));
    add_start(plain_search.best_fit(order).poles());
    for (PoleFit<S>& fit : fits) fit = search.improved(std::move(fit));
    return cheapest(std::move(fits));
  }

  // Gaps can put a mode on a side lobe, which the search of a whitened signal does not look for.
  bool is_plainly_right(const Signal<S>& whitened, const PoleFit<S>& fit) const {
    if (is_exact_fit(fit) || task_.progress.stopped()) return true;
    if (!is_finite(fit.cost()) || whitened.side_lobe() > kHarmlessLobe) return false;
    // A few heavy directions of the weight matrix can make wrong modes look strong.
    if (outweighs_residual(fit) && outweighs_residual(PoleFit<S>(signal_, fit.poles())))
      return true;
    return stands_out_from_noise(whitened, fit) && has_white_residual(whitened, fit) &&
           !has_few_samples(whitened, fit);
  }

  // Those of the data, or the diagonal of its weight matrix.
  Vector<double> diagonal_weights() const {
    const StructuredData<S>& data = task_.data;
    if (!data.weight_matrix) return data.weights;
    const WeightMatrix<S>& matrix = *data.weight_matrix;
    Vector<double> weights(data.values.size());
    for (Index k = 0; k < weights.size(); ++k) {
      weights[k] = matrix.is_missing[k] ? 0 : std::real(matrix.W(k, k));
    }
    return weights;
  }

  std::vector<Record<S>> gather() {
    const StructuredData<S>& data = task_.data;
    const Vector<double> weights = diagonal_weights();
    const bool is_weighted = weights.size() > 0;
    for (const Mosaic::Record& record : mosaic_.series) {
      series_.insert(series_.end(), record.begin(), record.end());
    }
    values_.resize(data.values.size());
    weights_.resize(weights.size());
    std::vector<Record<S>> records;
    Index filled = 0;
    for (const Mosaic::Series& series : series_) {
      values_.segment(filled, series.length) = map(series.in(data.values.data()));
      if (is_weighted) weights_.segment(filled, series.length) = map(series.in(weights.data()));
      Record<S> record;
      record.values = &values_[filled];
      record.weights = is_weighted ? &weights_[filled] : nullptr;
      record.length = series.length;
      records.push_back(record);
      filled += series.length;
    }
    if (is_weighted) {
      values_.head(filled) = (weights_.head(filled).array() > 0).select(values_.head(filled), S(0));
    }
    return records;
  }

  const SlraTask<S>& task_;
  const Mosaic& mosaic_;
  std::vector<Mosaic::Series> series_;
  Vector<S> values_;
  Vector<double> weights_;
  Signal<S> signal_;  // points into values_ and weights_
};

}  // namespace

template <class S>
Solution<S> solve_by_poles(const SlraTask<S>& task, const Mosaic& mosaic) {
  const Poles start = task.has_init() ? poles_of_kernel(task.init, mosaic.rows[0]) : Poles();
  return GatheredSeries<S>(task, mosaic).solve(task.rank, start);
}

template <class S>
Solution<S> solve_with_fewer_poles(const SlraTask<S>& task, const Mosaic& mosaic,
                                   const Poles& poles) {
  if (poles.size() < 2) return {};
  GatheredSeries<S> series(task, mosaic);
  const Poles start = series.without_weakest(poles);
  return series.solve(order_of<S>(start), start);
}

Solution<double> solve_by_steady_tones(const SlraTask<double>& task, const Mosaic& mosaic,
                                       const Poles& held, const Poles& hint) {
  const GatheredSeries<double> series(task, mosaic);
  const Index count = (task.rank - Index(held.size())) / 2;
  const PoleFit<double> fit = steady_tones(series.signal(), held, count, hint);
  return is_finite(fit.cost()) ? series.solution_of(fit) : Solution<double>();
}

#define ORTHOFIT_INSTANTIATE(S)                                           \
  template Solution<S> solve_by_poles(const SlraTask<S>&, const Mosaic&); \
  template Solution<S> solve_with_fewer_poles(const SlraTask<S>&, const Mosaic&, const Poles&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
