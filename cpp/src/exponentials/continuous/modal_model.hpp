// A baseline and a set of modes as a SeparableModel, and its fit to some channels.
//
// B has the baseline first. A mode with the values z has the column z, and with a sine also i z, so
// its amplitudes are the two parts of its coefficient. D has the same for tau z. The parameters are
// asinh(rate) and the turns, where those are free. The former is the rate near 0 and its logarithm
// far from 0, as the data resolves it.
#pragma once

#include "exponentials/continuous/setting.hpp"
#include "separable/descent.hpp"

namespace orthofit {

class ModalModel final : public SeparableModel {
 public:
  // Where a mode is among the columns of B and among the parameters.
  struct Place {
    static constexpr Index kHeld = -1;

    Index column;
    Index rate = kHeld;
    Index turns = kHeld;
  };

  // The setting must outlive it. The modes are sorted by turns, and then by rate.
  ModalModel(const ModalSetting& setting, Exponents modes);

  BasisColumns columns(const Vector<double>& parameters, Slopes slopes) const override;
  Vector<double> reach(const Vector<double>& parameters) const override;

  const ModalSetting& setting() const { return setting_; }
  const std::vector<Place>& places() const { return places_; }
  // The parameters of the modes as they were given.
  const Vector<double>& start() const { return start_; }
  Exponents modes_at(const Vector<double>& parameters) const;

 private:
  const ModalSetting& setting_;
  Exponents modes_;
  std::vector<Place> places_;
  Vector<double> start_;
  Index basis_columns_;
  Index derivative_columns_ = 0;
};

// The columns of B for these modes alone, in their order.
Matrix<double> mode_columns(const ModalSetting& setting, const Exponents& modes);

class ModalFit {
 public:
  // The setting and the channels must outlive it.
  ModalFit(const ModalSetting& setting, const Channels& channels, Exponents modes)
      : model_(std::make_shared<const ModalModel>(setting, std::move(modes))),
        descent_(std::make_unique<SeparableDescent>(model_, channels, model_->start())) {}

  void descend(Progress& progress, const Stage& stage) { descent_->descend(progress, stage); }
  const SeparableDescent& descent() const { return *descent_; }
  const ModalModel& model() const { return *model_; }
  const ModalSetting& setting() const { return model_->setting(); }
  const Channels& channels() const { return descent_->channels(); }
  double cost() const { return descent_->cost(); }
  Exponents modes() const { return model_->modes_at(descent_->parameters()); }
  Index order() const { return setting().order_of(modes()); }
  Matrix<double> residual() const { return channels().values - descent_->fitted(); }
  // Of the residual, for one real number of weight 1.
  double variance() const { return cost() / std::max(1.0, descent_->freedom()); }
  // For each mode, how much the cost would rise without it if the others stayed.
  std::vector<double> contributions() const;

 private:
  std::shared_ptr<const ModalModel> model_;
  std::unique_ptr<SeparableDescent> descent_;
};

}  // namespace orthofit
