// Variational Bayes principal component analysis (Bishop, 1999), for data with gaps (Ilin and
// Raiko, 2010). The observed entries of an m x n matrix are modelled as
//
//   value_ij = p_i . l_j + mean_j + noise,   noise ~ N(0, variance / weight_ij),
//
// where the p_i share one Gaussian prior and the l_j another. The posterior is approximated by
// independent Gaussians, one for each p_i and l_j. These, the priors and the variance minimise the
// free energy, which is an upper bound on minus the logarithm of the probability of the data.
//
// The priors have full covariances, so the free energy is the same in any basis of the components.
// So the iteration need not creep towards one basis, as it does under diagonal priors.
#pragma once

#include "low_rank/posterior.hpp"

namespace orthofit {

enum class ModelForm {
  centred,      // with the mean row
  uncentred,    // without it
  nonnegative,  // without it, and with no negative entry in the posterior means
};

// Twice the free energy is used throughout, as twice a log-likelihood usually is.
class VariationalModel {
 public:
  // The model of rank 0. The data must outlive it. The variance is learned unless the caller
  // has given a penalty, which is that variance in the caller's units.
  VariationalModel(const ObservedEntries& data, ModelForm form, std::optional<double> penalty);
  // The memory of the models of one descent.
  static double bytes(Index m, Index n, Index rank);

  const ObservedEntries& data() const { return *data_; }
  ModelForm form() const { return form_; }
  Index rank() const { return rows.rank(); }
  bool learns_variance() const { return !fixed_variance_; }
  // Whether the noise is no more than rounding error.
  bool is_exact() const { return learns_variance() && variance <= data_->rounding; }

  // ---- Starts. An iteration must follow each.

  // From `loadings` (n x rank) for scores of about N(0, I), and this variance of the noise.
  void start_from_loadings(const Matrix<double>& loadings, const Vector<double>& mean,
                           double first_variance);
  // From both factors: m x rank and n x rank.
  void start_from_factors(const Matrix<double>& scores, const Matrix<double>& loadings);
  // For the uncentred form: one component, which is the means of the columns.
  void start_from_means();
  // Appends the leading singular vectors of the residuals.
  void add_components(Index count);
  // From now on, a variance that is learned is at least this.
  void limit_variance(double least);
  // The same entries under other weights.
  void replace_data(const ObservedEntries& data) { data_ = &data; }

  // ---- The three parts of an iteration, in their order.

  void update_rows();
  void update_columns();
  // Fits the priors and the variance, and returns the free energy. A bold step also allows for the
  // change that the variance will make in the covariances, but may raise the next free energy.
  double update_priors(bool is_bold);

  // Gives the rows the posteriors that new rows would get. It ends a fit.
  void settle_rows() {
    rows.settle(data_->by_row, columns, variance, form_ == ModelForm::nonnegative);
  }

  // ---- The components, in their principal axes and by falling size.

  // The share of the mean square of each that is in the posterior means, and is not uncertainty.
  Vector<double> certainties() const;
  // Changes to those axes and keeps only these components. An iteration must follow.
  void keep_components(const std::vector<Index>& kept);

  // ---- Measures of the fit, with the weights as they were before any emphasis.

  // In the order of the entries by rows or by columns.
  Vector<double> residuals(LineKind kind) const;
  // The weighted sum of squared residuals.
  double cost() const { return column_costs().dot(data_->cost_factors()); }
  // The same at the last update of the columns, which takes no work.
  double latest_cost() const { return costs_.residual.dot(data_->cost_factors()); }
  // The cost of all m n entries. Those in the gaps are estimated by leaving out each observed one.
  // The rows must be up to date.
  double cost_with_gaps() const;
  // Whether the fit strays much further in the gaps than the data of their columns does. Where
  // whole blocks are missing, a wrong minimum joins the observed ones in that way.
  bool strays_in_gaps() const;
  // The variance of the noise for the weight 1, on average over the columns.
  double mean_variance() const { return variance * data_->cost_factors().mean(); }
  // The expected squared residual of each column's entries, over that of all the entries.
  Vector<double> column_variances() const;
  // The effective number of parameters, over that of the observations.
  double parameter_share() const;
  // The mean fourth power of the residuals over their squared variance: 3 for Gaussian noise.
  double kurtosis() const;

  Posterior rows, columns;
  double variance = 1;

 private:
  struct Axes {
    Matrix<double> of_rows, of_columns;  // the maps from the present vectors
    Vector<double> origin;               // of the scores
  };

  Axes principal_axes() const;
  Index sweeps() const;
  void set_variance(double learned);
  Vector<double> column_costs() const;
  void measure_start();

  const ObservedEntries* data_;
  ModelForm form_;
  std::optional<double> fixed_variance_;
  double least_variance_ = 0;
  LineCosts costs_;  // of the columns
};

}  // namespace orthofit
