/*
 * A Bayesian kernel written by birdsall (export format 1). Do not edit it.
 *
 * Rebuild with: birdsall generate examples/appendix-b-signal.toml --against examples/appendix-b-noise.toml --target c -o examples/kernels/appendix_b.c
 *
 * Signal: appendix-b-signal
 *   sha256    aa661a460e7719e4b7bc7b07e940cc438dc1bea6841d9d2f2257a436e42bc5bf
 *   density   psi^2*x*exp(-psi*x)
 *   prior     b_1^a_1*psi^(a_1 - 1)*exp(-b_1*psi)/gamma(a_1)
 *   unknown   psi in (0, oo)
 *
 * Noise: appendix-b-noise
 *   sha256    82d8f71cefbb8199121ead4ecfdf5ecb95917a569b4a511c4dd1ca1882d31679
 *   density   eta*exp(-eta*x)
 *   prior     b_0^a_0*eta^(a_0 - 1)*exp(-b_0*eta)/gamma(a_0)
 *   unknown   eta in (0, oo)
 *
 * Columns: x in (0, oo)
 * Constants: a_1 in (0, oo), b_1 in (0, oo), a_0 in (0, oo), b_0 in (0, oo)
 * State: n (rows), sum_x = Σx, sum_log_x = Σlog(x)
 *
 * Formulas
 *   a_1_n = a_1 + 2*n
 *   b_1_n = b_1 + Σx
 *   a_0_n = a_0 + n
 *   b_0_n = b_0 + Σx
 *   log_lr = a_0_n*log(b_0_n) - a_0*log(b_0) + a_1*log(b_1) - a_1_n*log(b_1_n) + loggamma(a_0) -
 *       loggamma(a_0_n) - loggamma(a_1) + loggamma(a_1_n) + Σlog(x)
 *   log_evidence_signal = a_1*log(b_1) - a_1_n*log(b_1_n) - loggamma(a_1) + loggamma(a_1_n) + Σlog(x)
 *   log_predictive_signal = a_1_n*log(b_1_n) + (-a_1_n - 2)*log(b_1_n + x) + log(x) - loggamma(a_1_n)
 *       + loggamma(a_1_n + 2)
 *   log_evidence_noise = a_0*log(b_0) - a_0_n*log(b_0_n) - loggamma(a_0) + loggamma(a_0_n)
 *   log_predictive_noise = a_0_n*log(b_0_n) + (-a_0_n - 1)*log(b_0_n + x) - loggamma(a_0_n) +
 *       loggamma(a_0_n + 1)
 *
 * Use
 *   appendix_b_state state = appendix_b_accumulate(appendix_b_empty, rows, x, appendix_b_defaults);
 *   appendix_b_bounded result = appendix_b_log_lr(state, appendix_b_defaults);
 *   A row or a constant outside its domain makes the results NaN.
 *   Link with -lm. To use this file as its own header, define APPENDIX_B_HEADER and include it.
 *   Compile it with -DAPPENDIX_B_SELF_TEST for a program that tests it against the vectors at its end.
 *
 * Each result is a float64 value with a bound on its absolute error. There is no higher precision to
 * fall back on, so compare the bound with what you need: it grows where terms cancel, and is infinite
 * where nothing is known. The state holds the statistics in compensated sums, apart from the prior.
 */

#ifndef APPENDIX_B_DECLARED
#define APPENDIX_B_DECLARED

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A value, and a bound on its absolute error. */
typedef struct {
    double value, error;
} appendix_b_bounded;

/* A statistic: it lies within `error` of value + low. */
typedef struct {
    double value, low, error;
} appendix_b_total;

/* Known constants and the hyperparameters of the prior. */
typedef struct {
    double a_1, b_1, a_0, b_0;
} appendix_b_constants;

/* All that must be kept of a record. */
typedef struct {
    appendix_b_total n, sum_x, sum_log_x;
} appendix_b_state;

/* The hyperparameters of the posterior. */
typedef struct {
    appendix_b_bounded a_1, b_1, a_0, b_0;
} appendix_b_hyper;

extern const appendix_b_constants appendix_b_defaults;
extern const appendix_b_state appendix_b_empty;

/* The state after more rows. */
appendix_b_state appendix_b_accumulate(appendix_b_state state, size_t rows, const double *x,
        appendix_b_constants constants);

/* The state of two records together. */
appendix_b_state appendix_b_merge(appendix_b_state first, appendix_b_state second);

/* The hyperparameters after the record. */
appendix_b_hyper appendix_b_update(appendix_b_state state, appendix_b_constants constants);

/* ln l, the log likelihood ratio of signal to noise. */
appendix_b_bounded appendix_b_log_lr(appendix_b_state state, appendix_b_constants constants);

/* ln f(X), the log evidence, under signal. */
appendix_b_bounded appendix_b_log_evidence_signal(appendix_b_state state, appendix_b_constants constants);

/* ln f(row | X), the log predictive of one more row, under signal. */
appendix_b_bounded appendix_b_log_predictive_signal(appendix_b_state state, double x,
        appendix_b_constants constants);

/* ln f(X), the log evidence, under noise. */
appendix_b_bounded appendix_b_log_evidence_noise(appendix_b_state state, appendix_b_constants constants);

/* ln f(row | X), the log predictive of one more row, under noise. */
appendix_b_bounded appendix_b_log_predictive_noise(appendix_b_state state, double x,
        appendix_b_constants constants);

#ifdef __cplusplus
}
#endif
#endif

#ifndef APPENDIX_B_HEADER

#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || FLT_EVAL_METHOD == 2
#error "The error bounds need plain IEEE double arithmetic: no -ffast-math, and no x87."
#endif

/* Arithmetic that carries a bound on its error. U is the relative error of one rounding. */

typedef appendix_b_bounded bounded;
typedef appendix_b_total total;

static const double U = 1.1102230246251565e-16;

static const double TINY = 2.2250738585072014e-308;

static const double SLACK = 1.0000000009313226;

static inline double where(int condition, double a, double b) { return condition ? a : b; }

/* Unlike fmax, this passes a NaN on. */
static inline double maximum(double a, double b) { return a > b || isnan(a) ? a : b; }

static inline bounded exact(double value) { return (bounded){value, 0.0}; }

static inline bounded of_total(total t) { return (bounded){t.value, t.error + fabs(t.low)}; }

static inline total of_row(int valid, bounded term) { return (total){valid ? term.value : NAN, 0.0, term.error}; }

/* The result as it is handed out: a bound that is not a number becomes infinite. */
static inline bounded finish(int valid, bounded x)
{
    if (!valid || isnan(x.value))
        return (bounded){NAN, INFINITY};
    return (bounded){x.value, isnan(x.error) ? INFINITY : x.error * SLACK};
}

/* a + b, and exactly what its rounding lost. */
static inline total two_sum(double a, double b)
{
    const double sum = a + b, part = sum - a;
    return (total){sum, isfinite(sum) ? (a - (sum - part)) + (b - part) : 0.0, 0.0};
}

static inline total total_sum(total first, total second)
{
    const total high = two_sum(first.value, second.value);
    const double rounding = 2 * U * (fabs(first.low) + fabs(second.low) + fabs(high.low));
    total sum = two_sum(high.value, first.low + second.low + high.low);
    sum.error = (first.error + second.error + rounding) * (1 + 8 * U);
    return sum;
}

/* lgamma(x) less (x - 1/2) ln x - x + ln(2 pi)/2. */
static double stirling(double x)
{
    static const double terms[] = {1.0 / 156, -691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
    double series = 0.0;
    if (x < 10)
        return lgamma(x) - (x - 0.5) * log(x) + x - 0.9189385332046728;
    for (int k = 0; k < 7; k++)
        series = series / x / x + terms[k];
    return series / x;
}

static inline double least(double x, double e)
{
    return maximum(x - 2 * e, 0.0);
}

static inline bounded b_add(bounded x, bounded y)
{
    const double a = x.value, ea = x.error, b = y.value, eb = y.error;
    const double r = a + b;
    return (bounded){r, ea + eb + U * fabs(r)};
}

static inline bounded b_sub(bounded x, bounded y)
{
    const double a = x.value, ea = x.error, b = y.value, eb = y.error;
    const double r = a - b;
    return (bounded){r, ea + eb + U * fabs(r)};
}

static inline bounded b_mul(bounded x, bounded y)
{
    const double a = x.value, ea = x.error, b = y.value, eb = y.error;
    const double r = a * b;
    return (bounded){r, (fabs(a) + ea) * eb + fabs(b) * ea + U * fabs(r) + TINY};
}

static inline bounded b_div(bounded x, bounded y)
{
    const double a = x.value, ea = x.error, b = y.value, eb = y.error;
    const double r = a / b;
    return (bounded){r, ea / least(fabs(b), eb) + fabs(r) * (eb / least(fabs(b), eb)) + U * fabs(r) + TINY};
}

static inline bounded b_log(bounded x)
{
    const double a = x.value, ea = x.error;
    const double r = log(a);
    return (bounded){r, ea / least(a, ea) + 4 * U * fabs(r)};
}

static inline bounded b_log1p(bounded x)
{
    const double a = x.value, ea = x.error;
    const double r = log1p(a);
    return (bounded){r, ea / least(1 + a, ea) + 8 * U * fabs(r) + TINY};
}

static inline bounded b_stirling(bounded x)
{
    const double a = x.value, ea = x.error;
    const double r = stirling(a);
    return (bounded){r, ea / least(a, ea) / maximum(2.0, 12 * least(a, ea)) + U * where(a < 10, 256 + 16 *
        fabs(r), 1.0)};
}

/* The model. */

const appendix_b_constants appendix_b_defaults = {.a_1 = 2.5, .b_1 = 1.5, .a_0 = 3.0, .b_0 = 2.0};
const appendix_b_state appendix_b_empty = {{0.0, 0.0, 0.0}, {0.0, 0.0, 0.0}, {0.0, 0.0, 0.0}};

static int valid_constants(appendix_b_constants constants)
{
    return constants.a_1 > 0 && constants.a_1 < INFINITY && constants.b_1 > 0 && constants.b_1 < INFINITY &&
        constants.a_0 > 0 && constants.a_0 < INFINITY && constants.b_0 > 0 && constants.b_0 < INFINITY;
}

static int valid_row(double x, appendix_b_constants constants)
{
    (void)constants;
    return x > 0 && x < INFINITY;
}

static int valid_covariates(double x, appendix_b_constants constants)
{
    (void)constants;
    return x <= INFINITY;
}

static appendix_b_state add_row(appendix_b_state state, double x, appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && valid_row(x, constants);
    state.n = total_sum(state.n, of_row(valid, exact(1)));
    state.sum_x = total_sum(state.sum_x, of_row(valid, exact(x)));
    state.sum_log_x = total_sum(state.sum_log_x, of_row(valid, b_log(exact(x))));
    return state;
}

appendix_b_state appendix_b_accumulate(appendix_b_state state, size_t rows, const double *x,
        appendix_b_constants constants)
{
    for (size_t row = 0; row < rows; row++)
        state = add_row(state, x[row], constants);
    return state;
}

appendix_b_state appendix_b_merge(appendix_b_state first, appendix_b_state second)
{
    first.n = total_sum(first.n, second.n);
    first.sum_x = total_sum(first.sum_x, second.sum_x);
    first.sum_log_x = total_sum(first.sum_log_x, second.sum_log_x);
    return first;
}

appendix_b_hyper appendix_b_update(appendix_b_state state, appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value);
    const bounded a_1 = exact(constants.a_1);
    const bounded b_1 = exact(constants.b_1);
    const bounded a_0 = exact(constants.a_0);
    const bounded b_0 = exact(constants.b_0);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded a_1_n = b_add(a_1, b_mul(exact(2), n));
    const bounded b_1_n = b_add(b_1, sum_x);
    const bounded a_0_n = b_add(a_0, n);
    const bounded b_0_n = b_add(b_0, sum_x);
    return (appendix_b_hyper){finish(valid, a_1_n), finish(valid, b_1_n), finish(valid, a_0_n), finish(valid,
        b_0_n)};
}

appendix_b_bounded appendix_b_log_lr(appendix_b_state state, appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value);
    const bounded a_1 = exact(constants.a_1);
    const bounded b_1 = exact(constants.b_1);
    const bounded a_0 = exact(constants.a_0);
    const bounded b_0 = exact(constants.b_0);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded sum_log_x = of_total(state.sum_log_x);
    const bounded t1 = b_mul(exact(2), n);
    const bounded a_1_n = b_add(a_1, t1);
    const bounded b_1_n = b_add(b_1, sum_x);
    const bounded a_0_n = b_add(a_0, n);
    const bounded b_0_n = b_add(b_0, sum_x);
    bounded value = b_sub(b_stirling(a_0), b_stirling(a_1));
    value = b_add(value, b_mul(a_0, b_log1p(b_div(sum_x, b_0))));
    value = b_add(value, b_mul(b_sub(a_1, exact(0.5)), b_log1p(b_div(t1, a_1))));
    value = b_add(value, b_mul(n, b_log(b_0_n)));
    value = b_add(value, b_mul(b_mul(exact(2), b_sub(b_log(a_1_n), exact(1))), n));
    value = b_add(value, sum_log_x);
    value = b_add(value, b_stirling(a_1_n));
    value = b_sub(value, b_stirling(a_0_n));
    value = b_sub(value, b_mul(a_1, b_log1p(b_div(sum_x, b_1))));
    value = b_sub(value, b_mul(b_sub(b_log(a_0_n), exact(1)), n));
    value = b_sub(value, b_mul(b_sub(a_0, exact(0.5)), b_log1p(b_div(n, a_0))));
    value = b_sub(value, b_mul(t1, b_log(b_1_n)));
    return finish(valid, value);
}

appendix_b_bounded appendix_b_log_evidence_signal(appendix_b_state state, appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value);
    const bounded a_1 = exact(constants.a_1);
    const bounded b_1 = exact(constants.b_1);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded sum_log_x = of_total(state.sum_log_x);
    const bounded t1 = b_mul(exact(2), n);
    const bounded a_1_n = b_add(a_1, t1);
    const bounded b_1_n = b_add(b_1, sum_x);
    bounded value = b_mul(b_sub(a_1, exact(0.5)), b_log1p(b_div(t1, a_1)));
    value = b_sub(value, b_stirling(a_1));
    value = b_add(value, b_mul(b_mul(exact(2), b_sub(b_log(a_1_n), exact(1))), n));
    value = b_add(value, sum_log_x);
    value = b_add(value, b_stirling(a_1_n));
    value = b_sub(value, b_mul(a_1, b_log1p(b_div(sum_x, b_1))));
    value = b_sub(value, b_mul(t1, b_log(b_1_n)));
    return finish(valid, value);
}

appendix_b_bounded appendix_b_log_predictive_signal(appendix_b_state state, double x,
        appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value) && valid_covariates(x, constants);
    if (!valid_row(x, constants))
        return finish(valid, exact(-INFINITY));
    const bounded a_1 = exact(constants.a_1);
    const bounded b_1 = exact(constants.b_1);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded a_1_n = b_add(a_1, b_mul(exact(2), n));
    const bounded b_1_n = b_add(b_1, sum_x);
    const bounded t1 = b_add(a_1_n, exact(2));
    bounded value = b_mul(exact(2), b_log(t1));
    const bounded t2 = b_mul(b_sub(a_1_n, exact(0.5)), b_log1p(b_div(exact(2), a_1_n)));
    value = b_add(value, t2);
    value = b_add(value, b_log(exact(x)));
    value = b_add(value, b_stirling(t1));
    value = b_sub(value, b_stirling(a_1_n));
    value = b_sub(value, b_mul(exact(2), b_log(b_add(b_1_n, exact(x)))));
    value = b_sub(value, b_mul(a_1_n, b_log1p(b_div(exact(x), b_1_n))));
    value = b_sub(value, exact(2));
    return finish(valid, value);
}

appendix_b_bounded appendix_b_log_evidence_noise(appendix_b_state state, appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value);
    const bounded a_0 = exact(constants.a_0);
    const bounded b_0 = exact(constants.b_0);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded a_0_n = b_add(a_0, n);
    const bounded b_0_n = b_add(b_0, sum_x);
    bounded value = b_sub(b_mul(b_sub(b_log(a_0_n), exact(1)), n), b_stirling(a_0));
    value = b_add(value, b_mul(b_sub(a_0, exact(0.5)), b_log1p(b_div(n, a_0))));
    value = b_add(value, b_stirling(a_0_n));
    value = b_sub(value, b_mul(a_0, b_log1p(b_div(sum_x, b_0))));
    value = b_sub(value, b_mul(n, b_log(b_0_n)));
    return finish(valid, value);
}

appendix_b_bounded appendix_b_log_predictive_noise(appendix_b_state state, double x,
        appendix_b_constants constants)
{
    const int valid = valid_constants(constants) && !isnan(state.n.value) && valid_covariates(x, constants);
    if (!valid_row(x, constants))
        return finish(valid, exact(-INFINITY));
    const bounded a_0 = exact(constants.a_0);
    const bounded b_0 = exact(constants.b_0);
    const bounded n = of_total(state.n);
    const bounded sum_x = of_total(state.sum_x);
    const bounded a_0_n = b_add(a_0, n);
    const bounded b_0_n = b_add(b_0, sum_x);
    bounded value = b_mul(b_sub(a_0_n, exact(0.5)), b_log1p(b_div(exact(1), a_0_n)));
    value = b_add(value, b_log1p(a_0_n));
    value = b_add(value, b_stirling(b_add(a_0_n, exact(1))));
    value = b_sub(value, b_log(b_add(b_0_n, exact(x))));
    value = b_sub(value, b_stirling(a_0_n));
    value = b_sub(value, b_mul(a_0_n, b_log1p(b_div(exact(x), b_0_n))));
    value = b_sub(value, exact(1));
    return finish(valid, value);
}

#ifdef APPENDIX_B_SELF_TEST

#include <stdio.h>

/* Print a result beside mpmath's, and return 1 unless it lies within its bound. */
static int report(const char *name, bounded result, double wanted)
{
    const double allowed = result.error + DBL_EPSILON * fabs(wanted);
    const int good = result.value == wanted || (fabs(result.value - wanted) <= allowed && isfinite(allowed));
    printf("%s %s %.17g %.17g %.17g\n", good ? "ok" : "FAILED", name, result.value, result.error, wanted);
    return !good;
}

/* The vectors were computed by mpmath from the model's own density and prior. */
int main(void)
{
    const appendix_b_constants constants = appendix_b_defaults;
    int failures = 0;
    {
        static const double column0[] = {1.739, 2.011, 2.118, 2.55, 3.935, 1.379, 2.799};
        const appendix_b_state first = appendix_b_accumulate(appendix_b_empty, 3, column0, constants);
        const appendix_b_state second = appendix_b_accumulate(appendix_b_empty, 4, column0 + 3, constants);
        const appendix_b_state state = appendix_b_merge(first, second);
        failures += report("log_lr", appendix_b_log_lr(state, constants), 2.952576041076906);
        failures += report("log_evidence_signal", appendix_b_log_evidence_signal(state, constants),
        -12.05375217154045);
        failures += report("log_predictive_signal", appendix_b_log_predictive_signal(state, 1.85, constants),
        -1.3103701517916382);
        failures += report("log_evidence_noise", appendix_b_log_evidence_noise(state, constants),
        -15.006328212617358);
        failures += report("log_predictive_noise", appendix_b_log_predictive_noise(state, 1.85, constants),
        -1.6635988905339034);
        failures += report("update.a_1", appendix_b_update(state, constants).a_1, 16.5);
        failures += report("update.b_1", appendix_b_update(state, constants).b_1, 18.031);
        failures += report("update.a_0", appendix_b_update(state, constants).a_0, 10.0);
        failures += report("update.b_0", appendix_b_update(state, constants).b_0, 18.531);
    }
    {
        static const double column0[] = {3.629, 3.637, 1.868, 2.454, 2.622, 2.744, 3.481};
        const appendix_b_state first = appendix_b_accumulate(appendix_b_empty, 3, column0, constants);
        const appendix_b_state second = appendix_b_accumulate(appendix_b_empty, 4, column0 + 3, constants);
        const appendix_b_state state = appendix_b_merge(first, second);
        failures += report("log_lr", appendix_b_log_lr(state, constants), 3.294834331082092);
        failures += report("log_evidence_signal", appendix_b_log_evidence_signal(state, constants),
        -13.623266221996015);
        failures += report("log_predictive_signal", appendix_b_log_predictive_signal(state, 2.889, constants),
        -1.738652147682436);
        failures += report("log_evidence_noise", appendix_b_log_evidence_noise(state, constants),
        -16.918100553078105);
        failures += report("log_predictive_noise", appendix_b_log_predictive_noise(state, 2.889, constants),
        -2.1404707022271685);
        failures += report("update.a_1", appendix_b_update(state, constants).a_1, 16.5);
        failures += report("update.b_1", appendix_b_update(state, constants).b_1, 21.935);
        failures += report("update.a_0", appendix_b_update(state, constants).a_0, 10.0);
        failures += report("update.b_0", appendix_b_update(state, constants).b_0, 22.435);
    }
    {
        static const double column0[] = {0.5, 3.0, 2.0, 2.0, 0.5, 3.0, 0.5};
        const appendix_b_state first = appendix_b_accumulate(appendix_b_empty, 3, column0, constants);
        const appendix_b_state second = appendix_b_accumulate(appendix_b_empty, 4, column0 + 3, constants);
        const appendix_b_state state = appendix_b_merge(first, second);
        failures += report("log_lr", appendix_b_log_lr(state, constants), 1.0279224267417018);
        failures += report("log_evidence_signal", appendix_b_log_evidence_signal(state, constants),
        -10.810852586500776);
        failures += report("log_predictive_signal", appendix_b_log_predictive_signal(state, 0.5, constants),
        -0.8556807013296855);
        failures += report("log_evidence_noise", appendix_b_log_evidence_noise(state, constants),
        -11.838775013242477);
        failures += report("log_predictive_noise", appendix_b_log_predictive_noise(state, 0.5, constants),
        -0.7001486783299614);
        failures += report("update.a_1", appendix_b_update(state, constants).a_1, 16.5);
        failures += report("update.b_1", appendix_b_update(state, constants).b_1, 13.0);
        failures += report("update.a_0", appendix_b_update(state, constants).a_0, 10.0);
        failures += report("update.b_0", appendix_b_update(state, constants).b_0, 13.5);
    }
    return failures != 0;
}

#endif
#endif
