# Generated from cpp/bindings by `make stubs`. Do not edit.
#
# An option that is None keeps the default of its C++ struct. A TypedDict is a plain dict, whose
# class exists only here. Arrays come from `_arrays.as_array`, and are all real or all complex.

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypedDict

from typing_extensions import NotRequired

from ._types import Array, FloatOrArray

class NoiseKind(Enum):
    automatic = 0
    white = 1
    autoregressive = 2
    poisson = 3

class Loss(Enum):
    squared = 0
    huber = 1
    tukey = 2

class MuRule(Enum):
    gcv = 0
    loo = 1
    lcurve = 2
    gcv_global = 3
    loo_global = 4
    lcurve_global = 5

class StandardErrors(Enum):
    classical = 0
    hc0 = 1
    hc1 = 2
    hc2 = 3
    hc3 = 4
    hac = 5

class KernelKind(Enum):
    gaussian = 0
    polynomial = 1

class QuadricMethod(Enum):
    geometric = 0
    adjusted = 1
    algebraic = 2

class QuadricKind(Enum):
    ellipsoid = 0
    hyperboloid = 1
    paraboloid = 2
    cone = 3
    cylinder = 4
    empty = 5

class ExponentialMethod(Enum):
    ml = 0
    prony = 1
    pisarenko = 2
    kumaresan_tufts = 3
    esprit = 4
    matrix_pencil = 5
    frequency = 6

class ExponentialPoles(Enum):
    automatic = 0
    any = 1
    stable = 2
    real = 3
    undamped = 4

class SlraMethod(Enum):
    varpro = 0
    alternating = 1
    cadzow = 2

class Errors(Enum):
    output = 0
    all = 1

class PolePolicy(Enum):
    auto = 0
    simulable = 1
    stable = 2
    any = 3

class AccumulatorState(TypedDict):
    n: int
    k: int
    count: int
    classes: Sequence[int]
    triangles: Array
    constants: Array

class BestSimulation(TypedDict):
    y: Array
    x0: Array
    cost: float
    fit_percent: Array

class BuildInfo(TypedDict):
    version: str
    isa: str
    available_isas: Sequence[str]
    compiler: str
    eigen: str

class EllipsoidFitSurfaceStack(TypedDict):
    cost: Array
    converged: Array
    iterations: Array
    stop_reason: Array
    status: Array
    unique: Array
    sigma: Array | None
    _inliers: Array | None
    center: Array
    semi_axes: Array
    axes: Array
    _errors: Array | None

class EllipsoidFitSurfaceSummary(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    unique: bool
    sigma: float | None
    _inliers: Array | None
    center: Array
    semi_axes: Array
    axes: Array
    _errors: Array | None

class EllipsoidOptions(TypedDict):
    method: NotRequired[QuadricMethod | None]
    penalty: NotRequired[float | None]
    init: NotRequired[EllipsoidView | None]
    robust: NotRequired[RobustOptions | None]
    iteration: NotRequired[IterationOptions | None]

class EllipsoidView(TypedDict):
    center: Array
    semi_axes: Array
    axes: Array

class ExponentialOptions(TypedDict):
    dt: NotRequired[float | None]
    t0: NotRequired[float | None]
    method: NotRequired[ExponentialMethod | None]
    poles: NotRequired[ExponentialPoles | None]
    noise: NotRequired[NoiseOptions | None]
    init: NotRequired[Array | None]
    t: NotRequired[Array | None]
    offset: NotRequired[bool | None]
    frequencies: NotRequired[Array | None]
    nonnegative: NotRequired[bool | None]
    response: NotRequired[Array | None]
    iteration: NotRequired[IterationOptions | None]

class FittedLine(TypedDict):
    intercept: float
    slope: float
    stderr: Array
    covariance: Array
    cost: float
    residuals: Array
    sigma: float | None
    _inliers: Array | None

class FittedLines(TypedDict):
    lines: LineArrays
    residuals: Array
    inliers: Array | None

class GcdSummary(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    divisor: Array
    approx: Sequence[Array]

class IdentifiedSystem(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    u: Sequence[Array]
    y: Sequence[Array]
    x0: Sequence[Array]
    model: StateSpace
    kernel: Array
    unique: bool
    restrained: bool
    noise: NoiseArrays
    input_sigma: Array

class Intervals(TypedDict):
    lower: Array
    upper: Array

class IterationOptions(TypedDict):
    max_iterations: NotRequired[int | None]
    tolerance: NotRequired[float | None]
    callback: NotRequired[Callable[[int, float], bool] | None]

class IterationSummary(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array

class KernelModel(TypedDict):
    degree: int
    width: float
    origin: Array
    sites: Array
    coefficients: Array
    offsets: Array

class KernelOptions(TypedDict):
    kind: NotRequired[KernelKind | None]
    width: NotRequired[float | None]
    degree: NotRequired[int | None]

class KernelPcaSummary(TypedDict):
    P: Array
    singular_values: Array
    width: float
    unique: bool
    _model: KernelModel

class KernelRegressionFit(TypedDict):
    width: float
    smoothing: float
    rss: FloatOrArray
    residuals: Array
    _model: KernelModel

class LeastNormFit(TypedDict):
    x: Array
    multipliers: Array
    rank: int

class LineArrays(TypedDict):
    intercept: Array
    slope: Array
    stderr: Array
    covariance: Array
    cost: Array
    sigma: Array | None
    status: Array

class LineOptions(TypedDict):
    x_weights: NotRequired[Array | None]
    y_weights: NotRequired[Array | None]
    correlation: NotRequired[Array | None]
    first_order: NotRequired[bool | None]
    drop_missing: NotRequired[bool | None]
    robust: NotRequired[RobustOptions | None]

class LinearConstraints(TypedDict):
    lower: NotRequired[Array | None]
    upper: NotRequired[Array | None]
    C: NotRequired[Array | None]
    d: NotRequired[Array | None]

class LinearPrediction(TypedDict):
    predictor: Array
    initial: Array

class LraFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    penalty: float
    _score_model: Array
    P: Array
    L: Array
    mean: Array
    singular_values: Array
    rank: int
    unique: bool

class LraStackFit(TypedDict):
    P: Array
    L: Array
    mean: Array
    singular_values: Array
    cost: Array
    unique: Array
    status: Array

class LstsqFit(TypedDict):
    x: Array
    rss: FloatOrArray
    rank: int

class LstsqStackFit(TypedDict):
    x: Array
    rss: Array
    rank: Array
    status: Array

class MinL1Fit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    norm: float
    gap: float
    x: Array

class MinRankFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    norm: float
    gap: float
    approx: Array
    rank: int

class ModeArrays(TypedDict):
    frequencies: Array
    dampings: Array
    amplitudes: Array
    phases: Array

class ModelLevels(TypedDict):
    noise: Array
    freedom: Array

class ModelTests(TypedDict):
    adjusted_r2: Array
    f_statistic: Array
    f_p_value: Array

class MultiobjectiveFit(TypedDict):
    x: Array
    costs: Array

class NestedFits(TypedDict):
    x: Array
    rss: Array

class NmfFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    penalty: float
    _score_model: Array
    P: Array
    L: Array

class NnlsFit(TypedDict):
    x: Array
    rss: FloatOrArray

class NoiseArrays(TypedDict):
    order: Array
    coefficients: Array
    sigma: Array
    innovation_sigma: Array

class NoiseFields(TypedDict):
    order: int
    coefficients: Array
    sigma: float
    innovation_sigma: float

class NoiseModel(TypedDict):
    weights: NotRequired[Array | None]
    row_cov: NotRequired[Array | None]
    weight_matrix: NotRequired[Array | None]

class NoiseOptions(TypedDict):
    kind: NotRequired[NoiseKind | None]
    order: NotRequired[int | None]

class Objective(TypedDict):
    A: Array
    y: Array
    mu: float

class QrFactorisation(TypedDict):
    Q_transposed: Array
    R: Array
    R_pinv: Array | None
    rank: int

class QrFactors(TypedDict):
    Q: Array
    R: Array
    R_pinv: NotRequired[Array | None]
    rank: int
    scale_columns: NotRequired[bool | None]

class QuadricFit(TypedDict):
    A: Array
    b: Array
    c: float
    kind: QuadricKind

class RegressionFit(TypedDict):
    coef: Array
    stderr: Array
    sigma: FloatOrArray
    r2: FloatOrArray
    rss: FloatOrArray
    rank: Any
    count: Any
    residuals: Array
    status: Any
    _inliers: Array | None
    _fitted: FittedModels

class RegressionModel(TypedDict):
    n: int
    intercept: bool
    polynomial: bool
    scales: Array
    centres: Array
    stretch: float
    sizes: Array
    is_well_conditioned: bool
    freedom: float
    constants: Array
    columns: Sequence[int]
    x: Array
    y_scale: Array
    deviation: Array
    noise: Array
    factor: Array
    kernel: Array
    residual_freedom: NotRequired[float | None]
    tested: NotRequired[float | None]
    test_freedom: NotRequired[float | None]
    f_statistic: NotRequired[Array | None]

class RidgeFit(TypedDict):
    x: Array
    mu: float
    j1: FloatOrArray
    j2: FloatOrArray

class RlsRun(TypedDict):
    errors: Array
    path: Array | None

class RlsSnapshot(TypedDict):
    n: int
    forgetting: float
    ridge: float
    x0: Array
    count: int
    factor: Array
    basis: Array
    columns: Array
    weights: Array
    window: int | None
    rows: Array
    evidence: Array
    shape: Sequence[int]
    outputs: int | None

class RobustOptions(TypedDict):
    loss: NotRequired[Loss | None]
    sigma: NotRequired[float | None]
    seed: NotRequired[int | None]

class RollingFits(TypedDict):
    x: Array
    rss: Array
    count: Array
    rank: Array
    stderr: Array | None

class SeparableAnswer(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    parameters: Array
    amplitudes: Array
    parameter_errors: Array
    amplitude_errors: Array
    approx: Array

class SharedSignalFit(TypedDict):
    signals: SignalStackFit
    whole: IterationSummary

class SignalFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    frequencies: Array
    dampings: Array
    amplitudes: Array
    phases: Array
    stderr: ModeArrays
    poles: Array
    predictor: Array
    _terms: Array
    noise: NoiseFields
    approx: Array
    offset: float
    offset_error: float
    _length: int

class SignalStackFit(TypedDict):
    cost: Array
    converged: Array
    iterations: Array
    stop_reason: Array
    status: Array
    frequencies: Array
    dampings: Array
    amplitudes: Array
    phases: Array
    stderr: ModeArrays
    poles: Array
    predictor: Array
    _terms: Array
    order: Array
    mode_count: Array
    noise: NoiseArrays
    approx: Array
    offset: Array | None
    offset_error: Array | None

class SlraFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    approx: Array
    _subspace: Array
    _holds_image: bool

class SparseView(TypedDict):
    rows: int
    cols: int
    row_of: Array
    col_of: Array
    values: Array

class SphereFit(TypedDict):
    cost: float
    converged: bool
    iterations: int
    stop_reason: str
    history: Array
    unique: bool
    sigma: float | None
    _inliers: Array | None
    center: Array
    radius: float
    _errors: Array

class SphereOptions(TypedDict):
    penalty: NotRequired[float | None]
    init: NotRequired[SphereView | None]
    robust: NotRequired[RobustOptions | None]
    iteration: NotRequired[IterationOptions | None]

class SphereStackFit(TypedDict):
    cost: Array
    converged: Array
    iterations: Array
    stop_reason: Array
    status: Array
    unique: Array
    sigma: Array | None
    _inliers: Array | None
    center: Array
    radius: Array
    _errors: Array

class SphereView(TypedDict):
    center: Array
    radius: Array

class SplineModel(TypedDict):
    dimension: int
    outputs: int
    centre: Array
    scale: float
    sites: Array
    coefficients: Array

class SplineSummary(TypedDict):
    smoothing: float
    bending_energy: float
    _model: SplineModel

class StateSpace(TypedDict):
    states: int
    inputs: int
    outputs: int
    A: Array
    B: Array
    C: Array
    D: Array
    y_offset: Array
    delay: Sequence[int]
    u_before: Array
    output_scales: Array

class StoredRecord(TypedDict):
    dt: NotRequired[float | None]
    t0: NotRequired[float | None]
    length: int
    response: NotRequired[Array | None]

class StoredSignals(TypedDict):
    terms: Array
    poles: Array
    coefficients: Array
    innovation_sigma: Array
    w: NotRequired[Array | None]
    weights: NotRequired[Array | None]
    shared: bool

class StoredSpline(TypedDict):
    dimension: int
    outputs: int
    centre: Array
    scale: float
    sites: Array
    coefficients: Array

class SystemRecord(TypedDict):
    u: Array
    y: Array
    u_weights: NotRequired[Array | None]
    y_weights: NotRequired[Array | None]

class TlsFit(TypedDict):
    x: Array
    cost: float
    unique: bool
    singular_values: Array
    _R: Array | None
    _rows: int

class TlsStackFit(TypedDict):
    x: Array
    cost: Array
    unique: Array
    singular_values: Array
    status: Array
    _R: Array | None

class TradeoffCurve(TypedDict):
    mu: Array
    x: Array
    j1: Array
    j2: Array

class VarproJacobian(TypedDict):
    r: Array
    J: Array

class WithAmbiguousArray(TypedDict):
    answer: Array
    ambiguous: Sequence[int]

class WithAmbiguousLeastNormFit(TypedDict):
    answer: LeastNormFit
    ambiguous: Sequence[int]

class WithAmbiguousLstsqFit(TypedDict):
    answer: LstsqFit
    ambiguous: Sequence[int]

class WithAmbiguousMaskArray(TypedDict):
    answer: Array
    ambiguous: Array

class WithAmbiguousMaskLstsqStackFit(TypedDict):
    answer: LstsqStackFit
    ambiguous: Array

class WithAmbiguousMaskTlsStackFit(TypedDict):
    answer: TlsStackFit
    ambiguous: Array

class WithAmbiguousNnlsFit(TypedDict):
    answer: NnlsFit
    ambiguous: Sequence[int]

class WithAmbiguousQrFactorisation(TypedDict):
    answer: QrFactorisation
    ambiguous: Sequence[int]

class WithAmbiguousRegressionFit(TypedDict):
    answer: RegressionFit
    ambiguous: Sequence[int]

class WithAmbiguousTlsFit(TypedDict):
    answer: TlsFit
    ambiguous: Sequence[int]

class TooLargeError(ValueError, MemoryError): ...

def lstsq_shortcut(A: object, y: object, weights: object, kind: type, /) -> Any: ...
def ridge_shortcut(A: object, y: object, mu: object, kind: type, /) -> Any: ...
def generate_stub() -> str: ...
def instance_with(kind: Any, fields: Any) -> Any: ...
def build_info() -> BuildInfo: ...
def get_threads() -> int: ...
def set_threads(count: int) -> None: ...
def lstsq(
    A: Array,
    y: Array,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
) -> WithAmbiguousLstsqFit: ...
def lstsq_single(
    A: Array,
    y: Array,
    several: bool,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
) -> WithAmbiguousLstsqFit: ...
def lstsq_stack(
    A: Array,
    y: Array,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
    groups: Groups | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> WithAmbiguousMaskLstsqStackFit: ...
def least_norm(
    A: Array, y: Array, *, scale_columns: bool | None = None
) -> WithAmbiguousLeastNormFit: ...
def kernel_basis(A: Array, rank: int, *, scale_columns: bool | None = None) -> Array: ...
def pinv(
    A: Array,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
    mu: float | None = None,
) -> WithAmbiguousArray: ...
def pinv_stack(
    A: Array,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
    mu: float | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> WithAmbiguousMaskArray: ...
def project(
    A: Array,
    y: Array,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    cov: Array | None = None,
    rcond: float | None = None,
    scale_columns: bool | None = None,
    constraints: LinearConstraints | None = None,
) -> WithAmbiguousArray: ...
def qr(A: Array, *, scale_columns: bool | None = None) -> WithAmbiguousQrFactorisation: ...
def qr_solve(factors: QrFactors, y: Array) -> Array: ...
def qr_project(factors: QrFactors, y: Array) -> Array: ...
def qr_nested(factors: QrFactors, y: Array) -> NestedFits: ...
def ridge(
    A: Array,
    y: Array,
    mu: float | MuRule,
    *,
    B: Array | None = None,
    z: Array | None = None,
    weights: Array | None = None,
) -> RidgeFit: ...
def tradeoff(
    A: Array,
    y: Array,
    mu: Array | None,
    *,
    B: Array | None = None,
    z: Array | None = None,
    weights: Array | None = None,
) -> TradeoffCurve: ...
def multiobjective(objectives: Sequence[Objective], several: bool) -> MultiobjectiveFit: ...
def nnls(A: Array, y: Array) -> WithAmbiguousNnlsFit: ...
def regress(
    X: Array,
    y: Array,
    *,
    intercept: bool | None = None,
    weights: Array | None = None,
    cov: Array | None = None,
    known_variance: bool | None = None,
    drop_missing: bool | None = None,
    scale_columns: bool | None = None,
    errors: StandardErrors | None = None,
    lags: int | None = None,
    clusters: Array | None = None,
    robust: RobustOptions | None = None,
    groups: Groups | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> WithAmbiguousRegressionFit: ...
def polyfit(
    t: Array,
    y: Array,
    degree: int,
    *,
    intercept: bool | None = None,
    weights: Array | None = None,
    cov: Array | None = None,
    known_variance: bool | None = None,
    drop_missing: bool | None = None,
    scale_columns: bool | None = None,
    errors: StandardErrors | None = None,
    lags: int | None = None,
    clusters: Array | None = None,
    robust: RobustOptions | None = None,
    groups: Groups | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> RegressionFit: ...
def interval_factor(level: float, freedom: float) -> float: ...
def thin_plate_spline(
    points: Array, values: Array, *, smoothing: float | None, global_minimum: bool
) -> SplineSummary: ...
def evaluate_spline(model: StoredSpline, points: Array) -> Array: ...
def tls(A: Array, y: Array, *, exact: Sequence[int] | None = None) -> WithAmbiguousTlsFit: ...
def tls_stack(
    A: Array,
    y: Array,
    *,
    exact: Sequence[int] | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
    groups: Groups | None = None,
) -> WithAmbiguousMaskTlsStackFit: ...
def tls_correction(
    A: Array, y: Array, x: Array, *, exact: Sequence[int] | None = None
) -> Array: ...
def tls_errors(
    R: Array, x: Array, cost: Array, rows: Array, *, exact: Sequence[int] | None = None
) -> Array: ...
def fit_line(
    x: Array,
    y: Array,
    *,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    correlation: Array | None = None,
    first_order: bool | None = None,
    drop_missing: bool | None = None,
    robust: RobustOptions | None = None,
) -> FittedLine: ...
def fit_line_stack(
    x: Array,
    y: Array,
    *,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    correlation: Array | None = None,
    first_order: bool | None = None,
    drop_missing: bool | None = None,
    robust: RobustOptions | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
    groups: Groups | None = None,
) -> FittedLines: ...
def new_update_shortcut(rls: Any) -> Any: ...
def rank1_update(P_inv: Array, a: Array) -> Array: ...
def rolling_lstsq(
    A: Array,
    y: Array,
    window: int,
    with_stderr: bool,
    *,
    min_rows: int | None = None,
    drop_missing: bool | None = None,
    weights: Array | None = None,
) -> RollingFits: ...
def lra(
    D: Array,
    *,
    rank: int | None = None,
    max_cost: float | None = None,
    center: bool | None = None,
    penalty: float | None = None,
    noise: NoiseModel | None = None,
    init: Array | None = None,
    init_mean: Array | None = None,
    starts: int | None = None,
    seed: int | None = None,
    continue_on_failure: bool | None = None,
    iteration: IterationOptions | None = None,
) -> LraFit: ...
def lra_scores(
    rows: Array,
    P: Array,
    L: Array,
    mean: Array,
    score_model: Array,
    noise: NoiseModel,
    continue_on_failure: bool,
) -> Array: ...
def lra_stack(
    D: Array,
    rank: int,
    center: bool,
    *,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> LraStackFit: ...
def lra_kernel(L: Array) -> Array: ...
def lra_supported_rank(factor: Array, independent_rows: int) -> int: ...
def pca_log_likelihoods(rows: Array, loadings: Array, precisions: Array) -> Array: ...
def nmf(
    D: Array,
    rank: int,
    *,
    weights: Array | None = None,
    penalty: float | None = None,
    init_P: Array | None = None,
    init_L: Array | None = None,
    continue_on_failure: bool | None = None,
    iteration: IterationOptions | None = None,
) -> NmfFit: ...
def nmf_scores(
    rows: Array,
    P: Array,
    L: Array,
    score_model: Array,
    noise: NoiseModel,
    continue_on_failure: bool,
) -> Array: ...
def kernel_regression(
    X: Array,
    y: Array,
    *,
    kind: KernelKind | None = None,
    width: float | None = None,
    degree: int | None = None,
    smoothing: float | None = None,
    weights: Array | None = None,
) -> KernelRegressionFit: ...
def kernel_pca(
    X: Array,
    rank: int,
    *,
    kind: KernelKind | None = None,
    width: float | None = None,
    degree: int | None = None,
) -> KernelPcaSummary: ...
def evaluate_kernel(model: KernelModel, X: Array) -> Array: ...
def fit_quadric(points: Array, method: QuadricMethod) -> QuadricFit: ...
def fit_ellipsoid(
    points: Array,
    weights: Array | None,
    *,
    method: QuadricMethod | None = None,
    penalty: float | None = None,
    init: EllipsoidView | None = None,
    robust: RobustOptions | None = None,
    iteration: IterationOptions | None = None,
) -> EllipsoidFitSurfaceSummary: ...
def fit_ellipsoid_stack(
    points: Array,
    weights: Array | None,
    *,
    method: QuadricMethod | None = None,
    penalty: float | None = None,
    init: EllipsoidView | None = None,
    robust: RobustOptions | None = None,
    iteration: IterationOptions | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
    groups: Groups | None = None,
) -> EllipsoidFitSurfaceStack: ...
def ellipsoid_distances(ellipsoids: EllipsoidView, points: Array) -> Array: ...
def fit_sphere(
    points: Array,
    weights: Array | None,
    *,
    penalty: float | None = None,
    init: SphereView | None = None,
    robust: RobustOptions | None = None,
    iteration: IterationOptions | None = None,
) -> SphereFit: ...
def fit_sphere_stack(
    points: Array,
    weights: Array | None,
    *,
    penalty: float | None = None,
    init: SphereView | None = None,
    robust: RobustOptions | None = None,
    iteration: IterationOptions | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
    groups: Groups | None = None,
) -> SphereStackFit: ...
def sphere_distances(spheres: SphereView, points: Array) -> Array: ...
def fit_separable(
    basis: Any,
    jacobian: Any,
    y: Array,
    init: Array,
    *,
    weights: Array | None = None,
    lower: Array | None = None,
    upper: Array | None = None,
    iteration: IterationOptions | None = None,
) -> SeparableAnswer: ...
def fit_exponentials(
    w: Array,
    order: int | None,
    weights: Array | None,
    *,
    dt: float | None = None,
    t0: float | None = None,
    method: ExponentialMethod | None = None,
    poles: ExponentialPoles | None = None,
    noise: NoiseOptions | None = None,
    init: Array | None = None,
    t: Array | None = None,
    offset: bool | None = None,
    frequencies: Array | None = None,
    nonnegative: bool | None = None,
    response: Array | None = None,
    iteration: IterationOptions | None = None,
) -> SignalFit: ...
def fit_exponentials_stack(
    w: Array,
    order: int | None,
    weights: Array | None,
    in_place: Any,
    *,
    dt: float | None = None,
    t0: float | None = None,
    method: ExponentialMethod | None = None,
    poles: ExponentialPoles | None = None,
    noise: NoiseOptions | None = None,
    init: Array | None = None,
    t: Array | None = None,
    offset: bool | None = None,
    frequencies: Array | None = None,
    nonnegative: bool | None = None,
    response: Array | None = None,
    iteration: IterationOptions | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> SignalStackFit: ...
def fit_shared_exponentials(
    w: Array,
    order: int | None,
    weights: Array | None,
    *,
    dt: float | None = None,
    t0: float | None = None,
    method: ExponentialMethod | None = None,
    poles: ExponentialPoles | None = None,
    noise: NoiseOptions | None = None,
    init: Array | None = None,
    t: Array | None = None,
    offset: bool | None = None,
    frequencies: Array | None = None,
    nonnegative: bool | None = None,
    response: Array | None = None,
    iteration: IterationOptions | None = None,
    continue_on_failure: bool | None = None,
    shape: Sequence[int] | None = None,
    progress: Callable[[int], None] | None = None,
    name_of: Callable[[int], str] | None = None,
) -> SharedSignalFit: ...
def forecast_signals(
    signals: StoredSignals,
    *,
    dt: float | None = None,
    t0: float | None = None,
    length: int,
    response: Array | None = None,
    t: Array | None = None,
    are_counts: bool,
    steps: int,
    level: float,
) -> Array: ...
def predict_real_signals(
    terms: Array,
    times: Array,
    *,
    dt: float | None = None,
    t0: float | None = None,
    length: int,
    response: Array | None = None,
) -> Array: ...
def predict_complex_signals(
    terms: Array,
    times: Array,
    *,
    dt: float | None = None,
    t0: float | None = None,
    length: int,
    response: Array | None = None,
) -> Array: ...
def from_linear_prediction(
    predictor: Array, initial: Array, *, dt: float | None = None, t0: float | None = None
) -> SignalFit: ...
def to_linear_prediction(
    frequencies: Array,
    dampings: Array,
    amplitudes: Array,
    phases: Array,
    real: bool,
    *,
    dt: float | None = None,
    t0: float | None = None,
) -> LinearPrediction: ...
def slra(
    p: Array,
    structure: Structure,
    rank: int,
    *,
    weights: Array | None = None,
    weight_matrix: Array | None = None,
    sparse_weight_matrix: SparseView | None = None,
    kernel_basis: Array | None = None,
    init: Array | None = None,
    method: SlraMethod | None = None,
    seed: int | None = None,
    iteration: IterationOptions | None = None,
) -> SlraFit: ...
def kernel_from_image(image: Array) -> Array: ...
def approximate_gcd(
    polynomials: Sequence[Array], degree: int, init: Array | None, iteration: IterationOptions
) -> GcdSummary: ...
def min_l1(
    A: Array,
    y: Array,
    *,
    max_cost: float | None = None,
    iteration: IterationOptions | None = None,
    init: Array | None = None,
) -> MinL1Fit: ...
def min_rank(
    data: Array,
    *,
    max_cost: float | None = None,
    iteration: IterationOptions | None = None,
    structure: Structure | None = None,
    center: bool | None = None,
    weights: Array | None = None,
    init: Array | None = None,
    continue_on_failure: bool | None = None,
) -> MinRankFit: ...
def identify(
    records: Sequence[SystemRecord],
    lag: int,
    *,
    errors: Errors | None = None,
    poles: PolePolicy | None = None,
    offset: bool | None = None,
    feedthrough: bool | None = None,
    delay: Sequence[int] | None = None,
    init: Array | None = None,
    seed: int | None = None,
    noise: NoiseOptions | None = None,
    iteration: IterationOptions | None = None,
) -> IdentifiedSystem: ...
def simulate(model: StateSpace, u: Array, x0: Array | None) -> Array: ...
def compare(model: StateSpace, u: Array, y: Array) -> BestSimulation: ...

class Accumulator:
    @staticmethod
    def create(n: int) -> Accumulator: ...
    @staticmethod
    def restore(state: AccumulatorState) -> Accumulator: ...
    def state(self) -> AccumulatorState: ...
    def n(self) -> int: ...
    def count(self) -> int: ...
    def add(self, A: Array, y: Array, weights: Array | None, first_row: int) -> None: ...
    def merge(self, other: Accumulator) -> None: ...
    def triangle(self) -> Array: ...
    def lstsq(
        self, several: bool, rcond: float | None, *, scale_columns: bool | None = None
    ) -> WithAmbiguousLstsqFit: ...
    def ridge(
        self, mu: float | MuRule, several: bool, *, B: Array | None = None, z: Array | None = None
    ) -> RidgeFit: ...
    def tls(self, several: bool, *, exact: Sequence[int] | None = None) -> WithAmbiguousTlsFit: ...

class ComplexRLS:
    @staticmethod
    def create(
        n: int,
        *,
        forgetting: float | None = None,
        ridge: float | None = None,
        x0: Array | None = None,
        window: int | None = None,
        shape: Sequence[int] | None = None,
        outputs: int | None = None,
    ) -> ComplexRLS: ...
    @staticmethod
    def restore(state: RlsSnapshot) -> ComplexRLS: ...
    def update(self, a: Array, y: complex, weight: float) -> complex: ...
    def run(self, A: Array, y: Array, weights: Array | None, with_path: bool) -> RlsRun: ...
    def update_frame(self, A: Array, Y: Array, weights: Array | None) -> Array: ...
    def run_frames(self, A: Array, Y: Array, weights: Array | None, with_path: bool) -> RlsRun: ...
    def absorb(self, A: Array, Y: Array, weights: Array | None) -> None: ...
    def x(self) -> Array: ...
    def covariance(self) -> Array: ...
    def reset(self) -> None: ...
    def ranks(self) -> Array: ...
    def count(self) -> int: ...
    def state(self) -> RlsSnapshot: ...
    def forgetting(self) -> float: ...
    def window(self) -> int | None: ...

class FittedModels:
    @staticmethod
    def restored(models: Sequence[RegressionModel], has_columns: bool) -> FittedModels: ...
    def stored(self) -> Sequence[RegressionModel]: ...
    def adds_intercept(self) -> bool: ...
    def is_polynomial(self) -> bool: ...
    def levels(self) -> ModelLevels: ...
    def tests(self, r2: Array) -> ModelTests: ...
    def p_values(self, coef: Array, stderr: Array) -> Array: ...
    def covariances(self, stderr: Array) -> Array: ...
    def predict(self, X: Array, *, groups: Groups | None = None, k: int | None = None) -> Array: ...
    def intervals(
        self,
        X: Array,
        *,
        level: float | None = None,
        mean: bool | None = None,
        weights: Array | None = None,
        groups: Groups | None = None,
        k: int | None = None,
    ) -> Intervals: ...

class Groups:
    @staticmethod
    def of(labels: Array) -> Groups: ...
    def first_rows(self) -> Array: ...
    def sizes(self) -> Array: ...
    def numbers(self) -> Array: ...

class RealRLS:
    @staticmethod
    def create(
        n: int,
        *,
        forgetting: float | None = None,
        ridge: float | None = None,
        x0: Array | None = None,
        window: int | None = None,
        shape: Sequence[int] | None = None,
        outputs: int | None = None,
    ) -> RealRLS: ...
    @staticmethod
    def restore(state: RlsSnapshot) -> RealRLS: ...
    def update(self, a: Array, y: float, weight: float) -> float: ...
    def run(self, A: Array, y: Array, weights: Array | None, with_path: bool) -> RlsRun: ...
    def update_frame(self, A: Array, Y: Array, weights: Array | None) -> Array: ...
    def run_frames(self, A: Array, Y: Array, weights: Array | None, with_path: bool) -> RlsRun: ...
    def absorb(self, A: Array, Y: Array, weights: Array | None) -> None: ...
    def x(self) -> Array: ...
    def covariance(self) -> Array: ...
    def reset(self) -> None: ...
    def ranks(self) -> Array: ...
    def count(self) -> int: ...
    def state(self) -> RlsSnapshot: ...
    def forgetting(self) -> float: ...
    def window(self) -> int | None: ...

class Structure:
    @staticmethod
    def hankel(rows: int) -> Structure: ...
    @staticmethod
    def toeplitz(rows: int) -> Structure: ...
    @staticmethod
    def mosaic_hankel(rows: Sequence[int], cols: Sequence[int], phi: Array | None) -> Structure: ...
    @staticmethod
    def affine(rows: int, cols: int, index: Array, offset: Array | None) -> Structure: ...
    def shape(self, length: int) -> tuple[int, int]: ...
    def matrix(self, p: Array) -> Array: ...

class Varpro:
    @staticmethod
    def create(p: Array, structure: Structure, weights: Array | None) -> Varpro: ...
    def cost(self, R: Array) -> float: ...
    def gradient(self, R: Array) -> Array: ...
    def project(self, R: Array) -> Array: ...
    def jacobian(self, R: Array) -> VarproJacobian: ...
