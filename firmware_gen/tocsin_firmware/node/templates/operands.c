/* Python's floats, and its operations on them.

   Where the processor has doubles, an operand is just a double. Where they are done in software,
   moving eight bytes to each call would fill an AVR's flash, so an operand is the two bytes that say
   where the value is: in a variable (AT), among the constants (K), or in a temporary. A temporary is
   free again once it has been read, so each operand is read exactly once. */
{% set temporaries = program.temporaries if program else own_temporaries %}
{% set arithmetic = ["add", "sub", "mul", "div"] %}
#ifdef TOCSIN_SOFT_REAL
typedef uintptr_t operand;
#define OPERATION static OUTLINED
#define AT(variable) ((operand)&(variable))
#if defined(__AVR__)
#define IN_ROM(constant) (AT(constant) + RAMEND + 1)
#else
#define IN_ROM AT
#endif
#define K(number, bits) IN_ROM(constant_##bits)

/* The constants. */

static real temporaries[{{ temporaries }}];
static bool is_in_use[{{ temporaries }}];

OPERATION real value_of(operand a)
{
    operand offset = a - AT(temporaries);
    if (offset < sizeof temporaries) is_in_use[offset / sizeof(real)] = false;
#if defined(__AVR__)
    if (a > RAMEND) return real_at((const real *)(a - RAMEND - 1), 0);
#endif
    return *(const real *)a;
}

OPERATION operand operand_of(real x)
{
    uint8_t at = 0;
    while (is_in_use[at]) at++;
    is_in_use[at] = true, temporaries[at] = x;
    return AT(temporaries[at]);
}

OPERATION void SET(operand place, operand a) { *(real *)place = value_of(a); }
OPERATION operand py_copy(operand a) { return operand_of(value_of(a)); }
OPERATION operand by_value(operand a, operand b, real (*f)(real, real)) { return operand_of(f(value_of(a), value_of(b))); }
{% for name in arithmetic %}
OPERATION operand py_{{ name }}(operand a, operand b) { return by_value(a, b, {{ name | upper }}); }
{% endfor %}

OPERATION uint8_t order_of(operand a, operand b) { return order(value_of(a), value_of(b)); }
OPERATION bool py_lt(operand a, operand b) { return order_of(a, b) == BELOW; }
OPERATION bool py_le(operand a, operand b) { return (order_of(a, b) & (BELOW | SAME)) != 0; }
OPERATION bool py_gt(operand a, operand b) { return order_of(a, b) == ABOVE; }
OPERATION bool py_ge(operand a, operand b) { return order_of(a, b) >= SAME; }
OPERATION bool is_same(operand a, operand b) { return order_of(a, b) == SAME; }
#else
typedef real operand;
#define OPERATION INLINE
#define AT(variable) (variable)
#define IN_ROM AT
#define K(number, bits) (number)
#define SET(place, a) ((place) = (a))
#define value_of(a) (a)
#define operand_of(x) (x)
#define py_copy(a) (a)
{% for name in arithmetic %}
#define py_{{ name }} {{ name | upper }}
{% endfor %}
{% for name in ["lt", "le", "gt", "ge"] %}
OPERATION bool py_{{ name }}(operand a, operand b) { return {{ name | upper }}(a, b); }
{% endfor %}
OPERATION bool is_same(operand a, operand b) { return EQ(a, b); }
#endif

OPERATION operand py_neg(operand a) { return operand_of(NEG(value_of(a))); }
OPERATION operand py_abs(operand a) { return operand_of(ABS(value_of(a))); }
OPERATION operand py_float(int32_t whole) { return operand_of(real_of(whole, 0)); }
OPERATION bool py_is_nan(operand a) { return IS_NAN(value_of(a)); }

/* None is a NaN that no arithmetic gives. */
#define REAL_NONE FROM_BITS(NAN_BITS + 1)
OPERATION bool py_is_none(operand a) { return BITS(value_of(a)) == NAN_BITS + 1; }
{% if program and program.has_none %}
OPERATION bool py_truth(operand a) { real x = value_of(a); return BITS(x) << 1 && !py_is_none(AT(x)); }
OPERATION bool py_eq(operand a, operand b)
{
    real x = value_of(a);
    return py_is_none(AT(x)) ? py_is_none(b) : is_same(AT(x), b);
}
{% else %}
/* Nothing here is ever None, which saves flash. */
OPERATION bool py_truth(operand a) { return !is_same(a, {{ constant(0) }}); }
#define py_eq is_same
{% endif %}

/* A function copies its arguments, to read them more than once. */
OPERATION void receive1(real *to, operand a) { SET(AT(*to), a); }
OPERATION void receive2(real *to, operand a, operand b) { receive1(to, a), receive1(to + 1, b); }
OPERATION void receive3(real *to, operand a, operand b, operand c) { receive2(to, a, b), receive1(to + 2, c); }

OPERATION operand pick(operand a, operand b, bool (*beats)(operand, operand))
{
    real both[2];
    receive2(both, a, b);
    return py_copy(AT(both[beats(AT(both[1]), AT(both[0]))]));
}

OPERATION operand py_max(operand a, operand b) { return pick(a, b, py_gt); }
OPERATION operand py_min(operand a, operand b) { return pick(a, b, py_lt); }
INLINE int32_t int_max(int32_t a, int32_t b) { return b > a ? b : a; }
INLINE int32_t int_min(int32_t a, int32_t b) { return b < a ? b : a; }
INLINE int32_t int_abs(int32_t a) { return a < 0 ? -a : a; }

/* The others are constants. */
static OUTLINED bool py_is_among(operand a, int count, ...)
{
    real x;
    va_list others;
    SET(AT(x), a);
    va_start(others, count);
    while (count && !py_eq(AT(x), va_arg(others, operand))) count--;
    va_end(others);
    return count != 0;
}
