/* Support code for the C target. An export gets the pieces that it uses, in this order. */


static inline double where(int condition, double a, double b) { return condition ? a : b; }


/* Unlike fmax, this passes a NaN on. */
static inline double maximum(double a, double b) { return a > b || isnan(a) ? a : b; }


static inline double minimum(double a, double b) { return a < b || isnan(a) ? a : b; }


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


/* False only if the condition surely fails. */
static inline int holds(bounded condition) { return condition.value + condition.error > 0; }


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


static inline total total_max(total first, total second)
{
    return (total){maximum(first.value, second.value), 0.0, maximum(first.error, second.error)};
}


static inline total total_min(total first, total second)
{
    return (total){minimum(first.value, second.value), 0.0, maximum(first.error, second.error)};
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


/* The sum of (a + k)^-s over k >= 0, for s > 1, by the Euler-Maclaurin formula. */
static double zeta(double s, double a)
{
    static const double terms[] = {1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600, 1.0 / 47900160, -691.0 / 1307674368000};
    const double far = a + 40, first = pow(far, -s);
    double factor = first * s / far, sum = first * (far / (s - 1) + 0.5);
    if (!(s > 1 && a > 0) || (first < DBL_MIN && far > 200) || (s > 0.25 * far && s * log(far / a) < 45))
        return NAN;
    for (int k = 0; k < 6; k++) {
        sum += terms[k] * factor;
        factor *= (s + 2 * k + 1) / far * (s + 2 * k + 2) / far;
    }
    for (int k = 39; k >= 0; k--)
        sum += pow(a + k, -s);
    return sum;
}


/* ln erfc(x). */
static double logerfc(double x)
{
    double series = 1.0;
    if (x < 20)
        return log(erfc(x));
    for (int k = 10; k > 0; k--)
        series = 1 - series * (k - 0.5) / x / x;
    return log(series / x) - x * x - 0.5723649429247001;
}


/* ln I(x) - x (sign 1) or ln K(x) + x (sign -1) by Debye's expansion, for hypot(order, x) >= 50. */
static double debye(double order, double x, double sign)
{
    const double size = hypot(order, x), square = (order / size) * (order / size);
    const double excess = order * (order / (size + x));
    double polynomial[13] = {1.0}, series = 1.0, power = 1.0;
    for (int k = 0; k < 12; k++) {
        double value = 0.0;
        /* Debye's recurrence for the polynomials, each divided by its lowest power. */
        for (int j = k; j >= 0; j--) {
            const double degree = k + 2 * j;
            polynomial[j + 1] -= polynomial[j] * (degree / 2 + 5 / (8 * degree + 24));
            polynomial[j] *= degree / 2 + 1 / (8 * degree + 8);
        }
        for (int j = k + 1; j >= 0; j--)
            value = value * square + polynomial[j];
        power *= sign / size;
        series += power * value;
    }
    const double exponent = excess - order * log1p((order + excess) / x);
    return sign * (exponent - 0.5723649429247001) + log(series) - 0.5 * log(2 * size);
}


/* ln I(order, x) - x, for order > -1 and x > 0. */
static double logive(double order, double x)
{
    double series = 1.0;
    if (hypot(order, x) >= 50)
        return debye(order, x, 1.0);
    for (int k = 70; k > 0; k--)
        series = 1 + series * (x * x / 4) / (k * (k + order));
    return log(series) + (order == 0 ? 0.0 : order * log(x / 2)) - lgamma(order + 1) - x;
}


/* ln I0(x) - |x|. */
static double logi0e(double x)
{
    double series = 1.0;
    if (!(fabs(x) < 50))
        return debye(0.0, fabs(x), 1.0);
    for (int k = 70; k > 0; k--)
        series = 1 + series * (x * x / 4) / (k * k);
    return log(series * exp(-fabs(x)));
}


/* ln K(order, x) + x, for x > 0. */
static double logkve(double order, double x)
{
    order = fabs(order);
    if (hypot(order, x) >= 50)
        return debye(order, x, -1.0);
    /* The trapezoid rule on the integral of exp(-x cosh t) cosh(order t), which is exact at fine steps. */
    const double reach = log(2 + (100 + 12 * order) / x), step = 0.0625;
    const double top = asinh(order / x), peak = order * top - 2 * x * pow(sinh(top / 2), 2);
    double sum = 0.5 * exp(-peak);
    if (!(x > 0 && reach < 700))
        return NAN;
    for (double start = 0; start < reach; start += 64 * step) {
        double block = 0.0; /* summed apart, so that rounding does not build up */
        for (double t = start + step; t <= start + 64 * step; t += step)
            block += exp(order * t - 2 * x * pow(sinh(t / 2), 2) - peak) * (1 + exp(-2 * order * t));
        sum += block / 2;
    }
    return peak + log(step * sum);
}


/* The logarithm of the incomplete gamma integral below x (side -1) or above it (side 1), from a continued
 * fraction that converges if x is not far past the shape. NaN if that would take too long. */
static double gamma_tail(double shape, double x, int side)
{
    const double depth = 200 + (fabs(shape - x) > 3 * sqrt(shape) ? 0 : ceil(10 * sqrt(shape)));
    double fraction = 0.0;
    if (!(shape > 0 && x >= 0 && depth < 1e6))
        return NAN;
    for (double k = depth; k > 0; k--)
        fraction = side > 0 ? k * ((shape - k) / (x - shape + 2 * k + 1 + fraction)) : k * x / (shape - x + k + fraction);
    return shape * log(x) - x - log(side * (x - shape) + (side > 0) + fraction);
}


/* ln of the integral of t^(shape - 1) e^-t from 0 to x. */
static double loglower(double shape, double x)
{
    double series = 1.0;
    if (x > shape + 1)
        return lgamma(shape) + log1p(-exp(gamma_tail(shape, x, 1) - lgamma(shape)));
    if (x < shape - 4 * sqrt(shape))
        return gamma_tail(shape, x, -1);
    if (!(shape > 0 && shape < 1e9))
        return NAN;
    for (double k = 40 + ceil(10 * sqrt(shape)); k > 0; k--)
        series = 1 + series * x / (shape + k);
    return shape * log(x) - x + log(series) - log(shape);
}


/* ln of the integral of t^(shape - 1) e^-t from x to infinity. */
static double logupper(double shape, double x)
{
    if (x > shape + 1 || (x > 0.7 && x > shape))
        return gamma_tail(shape, x, 1);
    /* Taking the rest from the whole would lose digits for a small shape. */
    return shape < 0.25 ? NAN : lgamma(shape) + log1p(-exp(loglower(shape, x) - lgamma(shape)));
}
