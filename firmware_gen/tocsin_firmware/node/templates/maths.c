/* Rounding, logarithms and the like, on operands. None holds more than three temporaries. */

OPERATION int whole_part(operand a) { return (int)whole_of(value_of(a), 0); }
OPERATION void parts_of(operand a, parts *to) { take_apart(BITS(value_of(a)), to); }

static OUTLINED operand py_floor(operand a)
{
    real x, whole;
    SET(AT(x), a);
    if (!py_lt(py_abs(AT(x)), {{ constant(2 ** 52) }})) return py_copy(AT(x));
    SET(AT(whole), operand_of(real_of(whole_of(value_of(AT(x)), 0), 0)));
    return py_sub(AT(whole), py_float(py_gt(AT(whole), AT(x))));
}

static OUTLINED operand power_of_ten(int count)
{
    operand power = {{ constant(1) }};
    for (; count > 0; count--) power = py_mul(power, {{ constant(10) }});
    return power;
}

/* The exact remainder goes first: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10. */
static OUTLINED operand py_floor_div(operand a, operand b)
{
    real given[2], rest;
    parts x, y;
    receive2(given, a, b);
    parts_of(AT(given[0]), &x), parts_of(AT(given[1]), &y);
    a = AT(given[0]);
    if (x.sort == FINITE && y.sort == FINITE && x.power >= y.power) {
        for (;; x.power--, x.whole += x.whole) {
            if (x.whole >= y.whole) x.whole -= y.whole;
            if (x.power == y.power) break;
        }
        a = operand_of(FROM_BITS(rounded(x.whole, x.power, x.negative)));
    }
    a = py_div(py_sub(AT(given[0]), a), AT(given[1]));
    SET(AT(rest), x.whole && x.negative != y.negative ? py_sub(a, {{ constant(1) }}) : a);
    SET(AT(given[0]), py_floor(AT(rest)));
    return py_add(AT(given[0]), py_float(py_gt(py_sub(AT(rest), AT(given[0])), {{ constant(0.5) }})));
}

/* Where the scaled number rounds to a half, the exact product's lowest bits say which way to go. */
static OUTLINED operand py_round(operand a, int places)
{
    real x, scaled, whole, fraction;
    parts exact, near;
    bool up;
    int left;
    SET(AT(x), a);
    SET(AT(scaled), py_abs(py_mul(AT(x), power_of_ten(places))));
    SET(AT(whole), py_floor(AT(scaled)));
    SET(AT(fraction), py_sub(AT(scaled), AT(whole)));
    if (!py_lt(AT(whole), {{ constant(2 ** 53) }})) return py_copy(AT(x));
    parts_of(AT(x), &exact), parts_of(AT(scaled), &near);
    up = py_gt(AT(fraction), {{ constant(0.5) }});
    if (is_same(AT(fraction), {{ constant(0.5) }})) {
        near.whole <<= near.power - exact.power - places;
        for (left = places; left; left--) exact.whole *= 5;
        near.whole = exact.whole - near.whole;
        up = near.whole ? (int64_t)near.whole > 0 : whole_part(AT(whole)) & 1;
    }
    a = py_div(py_add(AT(whole), py_float(up)), power_of_ten(places));
    return exact.negative ? py_neg(a) : a;
}

/* The functions below are within about 1e-14 of libm's. */
{{ reals("log_terms", log_terms) }}
{{ reals("exp_terms", exp_terms) }}

static OUTLINED operand polynomial(operand a, const real *terms, uint8_t count)
{
    real x;
    SET(AT(x), a);
    a = IN_ROM(terms[--count]);
    while (count--) a = py_add(py_mul(a, AT(x)), IN_ROM(terms[count]));
    return a;
}

static OUTLINED operand py_log(operand a) /* of a number above zero */
{
    real x;
    parts p;
    SET(AT(x), a);
    parts_of(AT(x), &p);
    if (p.sort != FINITE) return py_copy(p.sort == ZERO ? {{ constant(-inf) }} : AT(x));
    p.negative = p.whole > 0x0016a09e667f3bcdu; /* the root of two: x is brought near to 1 */
    SET(AT(x), operand_of(real_of((int64_t)p.whole, -52 - p.negative)));
    SET(AT(x), py_div(py_sub(AT(x), {{ constant(1) }}), py_add(AT(x), {{ constant(1) }})));
    a = py_mul(polynomial(py_mul(AT(x), AT(x)), log_terms, {{ log_terms | length }}), AT(x));
    return py_add(py_mul(py_float(p.power + 52 + p.negative), {{ constant(log_2) }}), a);
}

static OUTLINED operand py_exp(operand a)
{
    real x;
    int power;
    SET(AT(x), py_min(py_max(a, {{ constant(-708) }}), {{ constant(709) }}));
    if (py_is_nan(AT(x))) return py_copy(AT(x));
    power = whole_part(py_add(py_mul(AT(x), {{ constant(1 / log_2) }}), {{ constant(1024.5) }})) - 1024;
    a = polynomial(py_sub(AT(x), py_mul(py_float(power), {{ constant(log_2) }})), exp_terms, {{ exp_terms | length }});
    return py_mul(a, operand_of(real_of(1, power)));
}

static OUTLINED operand py_sqrt(operand a)
{
    real x;
    SET(AT(x), a);
    if (!py_gt(AT(x), {{ constant(0) }}) || !py_lt(AT(x), {{ constant(inf) }})) return py_copy(AT(x));
    return py_exp(py_mul(py_log(AT(x)), {{ constant(0.5) }}));
}

static OUTLINED operand py_tanh(operand a)
{
    return py_sub({{ constant(1) }}, py_div({{ constant(2) }}, py_add(py_exp(py_mul(a, {{ constant(2) }})), {{ constant(1) }})));
}

static OUTLINED operand py_asinh(operand a)
{
    real x;
    SET(AT(x), a);
    if (py_lt(py_mul(AT(x), AT(x)), {{ constant(inf) }}))
        a = py_log(py_add(py_sqrt(py_add(py_mul(AT(x), AT(x)), {{ constant(1) }})), py_abs(AT(x))));
    else a = py_add(py_log(py_abs(AT(x))), {{ constant(log_2) }});
    return py_lt(AT(x), {{ constant(0) }}) ? py_neg(a) : a;
}

/* The same by value, for a model's own arithmetic. */
{% for name in ["floor", "log", "exp", "sqrt", "tanh", "asinh"] %}
static OUTLINED real real_{{ name }}(real x) { return value_of(py_{{ name }}(operand_of(x))); }
{% endfor %}

static OUTLINED real real_round(real x, real places)
{
    real scale = value_of(power_of_ten((int)whole_of(places, 0)));
    return DIV(real_floor(ADD(MUL(x, scale), {{ real(0.5) }})), scale);
}
