#include "exponentials/arguments.hpp"

#include "exponentials/continuous/fit.hpp"
#include "exponentials/discrete/modes.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

template <class T>
VectorView<const T> view_of_list(const std::vector<T>& values) {
  return {values.data(), Index(values.size())};
}

// The first option that needs continuous time, as the caller writes it, or null.
const char* continuous_option(const ExponentialOptions& options) {
  if (options.offset) return "offset=True";
  if (options.poles == ExponentialPoles::real) return "poles=\"real\"";
  if (options.poles == ExponentialPoles::undamped) return "poles=\"undamped\"";
  if (options.noise == NoiseKind::poisson) return "noise=\"poisson\"";
  if (!options.frequencies.empty()) return "frequencies";
  if (!options.response.empty()) return "response";
  return has_even_times(options) ? nullptr : "uneven times t";
}

void check_times(Index length, const ExponentialOptions& options) {
  const std::vector<double>& t = options.t;
  if (t.empty()) return check_sampling(options);
  require(Index(t.size()) == length, "t has ", t.size(), " times, but w has ", length,
          " samples along its time axis");
  require_finite("t", view_of_list(t));
  for (size_t k = 1; k < t.size(); ++k) {
    require(t[k] > t[k - 1], "t must rise, but t[", k, "] is ", t[k], " and t[", k - 1, "] is ",
            t[k - 1], "; sort the samples, and average those at one time");
  }
  const double span = t.back() - t.front();
  require(length < 2 || (is_finite(span) && is_finite(span / (t[1] - t[0]))),
          "t spans more steps than a float can count");
}

void check_response(Index length, const ExponentialOptions& options) {
  const std::vector<double>& response = options.response;
  if (response.empty()) return;
  require(has_even_times(options), "response needs evenly spaced samples, but t is uneven");
  require(Index(response.size()) <= length, "response has ", response.size(),
          " samples, more than the ", length, " of w");
  require_finite("response", view_of_list(response));
  require(std::any_of(response.begin(), response.end(), [](double h) { return h != 0; }),
          "response is zero throughout");
}

void check_frequencies(bool is_complex, const ExponentialOptions& options) {
  const std::vector<double>& known = options.frequencies;
  require_finite("frequencies", view_of_list(known));
  require(Index(known.size()) <= options.kMaxOrder, "frequencies has more than ", options.kMaxOrder,
          " entries");
  for (size_t i = 0; i < known.size(); ++i) {
    const std::string entry = concat(entry_name("frequencies", Index(i)), " is ", known[i]);
    require(is_complex || known[i] >= 0, entry, ", but those of a real signal are not negative");
    require(known[i] == 0 || options.poles != ExponentialPoles::real, entry,
            ", but poles=\"real\" allows only decays");
    require(std::count(known.begin(), known.end(), known[i]) == 1, entry, ", which is given twice");
    const bool is_baseline = known[i] == 0 && options.poles == ExponentialPoles::undamped;
    require(!is_baseline || !options.offset, entry,
            ", which with poles=\"undamped\" is the baseline of offset=True");
  }
}

void check_combinations(bool is_complex, const ExponentialOptions& options, Index signals) {
  require(!options.nonnegative || options.poles == ExponentialPoles::real,
          "nonnegative=True needs poles=\"real\", since an oscillation has no sign");
  require(!options.nonnegative || !is_complex,
          "nonnegative=True needs real data, but w is complex");
  require(options.noise != NoiseKind::poisson || !is_complex,
          "noise=\"poisson\" is for counts, but w is complex");
  const char* const option = signals > 1 ? "shared=True" : continuous_option(options);
  require(!option || options.method == ExponentialMethod::ml, "only the method \"ml\" takes ",
          option);
}

void check_initial_poles(bool is_complex, std::optional<Index> order,
                         const ExponentialOptions& options) {
  const Index count = Index(options.init.size());
  if (count == 0) return;
  require(options.method == ExponentialMethod::ml, "init is for the method \"ml\" alone");
  const Index wanted = order.value_or(count);
  require(count == wanted, "init has ", count, " poles, but order is ", wanted);
  require_finite("init", view_of_list(options.init));
  require(
      is_complex || order_of<double>(poles_from<double>(map(view_of_list(options.init)))) == count,
      "init must hold conjugate pairs, since w is real");
  const auto is_a_decay = [&](Complex value) {
    return value.imag() == 0 && (value.real() >= 0 || !options.t.empty());
  };
  require(options.poles != ExponentialPoles::real ||
              std::all_of(options.init.begin(), options.init.end(), is_a_decay),
          "init has a pole that oscillates, but poles=\"real\" allows only decays");
}

// The setting needs two samples.
void check_known_modes(Index length, bool is_complex, std::optional<Index> order,
                       const ExponentialOptions& options) {
  const ModalSetting setting(length, is_complex, options);
  const Index known = known_order(setting, options);
  const Index n = least_modal_order(setting, order, options);
  require(known <= n, "frequencies take up ", known, " poles, but order is ", n,
          "; a tone of a real signal counts 2");
  const auto& given = options.frequencies;
  const bool has_constant = options.offset || std::count(given.begin(), given.end(), 0.0) > 0;
  const bool has_odd_pole = !setting.may_decay() && !is_complex && (n - known) % 2 == 1;
  require(!has_odd_pole || !has_constant, "order is ", n,
          ", which with poles=\"undamped\" leaves one pole for a second constant; a tone of a real "
          "signal counts 2");
}

}  // namespace

void check_exponential_arguments(Index length, bool is_complex, std::optional<Index> order,
                                 const ExponentialOptions& options, Index signals) {
  require(length > 0, "w is empty");
  check_options(options);
  check_times(length, options);
  check_noise_options(options);
  check_response(length, options);
  check_frequencies(is_complex, options);
  check_combinations(is_complex, options, signals);
  check_initial_poles(is_complex, order, options);
  const Index n = order.value_or(std::max<Index>(1, Index(options.init.size())));
  require(n >= 1 && n <= options.kMaxOrder, "order is ", n, "; it must be from 1 to ",
          options.kMaxOrder);
  const Index needed = n + block_count(n, signals) + (options.offset ? 1 : 0);
  require(needed <= length, "order is ", n, ", too high for ", length,
          " samples: it needs at least ", needed);
  if (!options.frequencies.empty() || options.poles == ExponentialPoles::undamped) {
    check_known_modes(length, is_complex, order, options);
  }
}

bool needs_continuous_time(const ExponentialOptions& options) {
  return continuous_option(options) != nullptr;
}

ExponentialOptions on_even_samples(ExponentialOptions options) {
  if (options.t.empty()) return options;
  static_cast<Sampling&>(options) = sampling_of(options);
  options.t.clear();
  for (Complex& value : options.init) value = std::exp(value * options.dt);
  return options;
}

}  // namespace orthofit
