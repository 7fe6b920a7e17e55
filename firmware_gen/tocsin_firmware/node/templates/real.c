/* A real is an IEEE 754 double, as on the gateway. Where C has none, as on AVR, it is a double's
   bits, and the routines here give the same results. Define TOCSIN_SOFT_REAL to use them anyway. */
#if DBL_MANT_DIG != 53 && !defined(TOCSIN_SOFT_REAL)
#define TOCSIN_SOFT_REAL
#endif

#define SIGN_BIT 0x8000000000000000u
#define INF_BITS 0x7ff0000000000000u
#define NAN_BITS 0x7ff8000000000000u

/* The bits of the double nearest to whole * 2^power. */
static OUTLINED uint64_t rounded(uint64_t whole, int power, bool negative)
{
    uint16_t rest;
    if (whole) {
        for (; !(uint8_t)(whole >> 56); power -= 8) whole <<= 8;
        for (; (int64_t)whole >= 0; power--) whole <<= 1;
        for (power += 1085; power < 0; power++) whole = whole >> 1 | (whole & 1);
        rest = (uint16_t)whole & 0xfff;
        whole = (whole >> 11) + ((uint64_t)power << 52);
        if (rest & 0x400 && rest != 0x400) whole++;
        if (power > 2045) whole = INF_BITS;
    }
    return negative ? whole | SIGN_BIT : whole;
}

/* A finite number is whole * 2^power, and unless it is zero the whole has 53 bits. */
enum { ZERO = 1, FINITE = 2, INFINITE = 4, NOT_A_NUMBER = 8 };
typedef struct { uint64_t whole; int power; bool negative; uint8_t sort; } parts;

static OUTLINED void take_apart(uint64_t bits, parts *to)
{
    uint16_t top = (uint16_t)(bits >> 48);
    int power = top >> 4 & 0x7ff;
    bits &= 0x000fffffffffffffu;
    to->negative = top >> 15;
    to->sort = power == 0x7ff ? (bits ? NOT_A_NUMBER : INFINITE) : power || bits ? FINITE : ZERO;
    if (power) bits |= 0x0010000000000000u;
    else if (bits) for (bits <<= 1; bits < 0x0010000000000000u; power--) bits <<= 1;
    to->whole = bits;
    to->power = power - 1075;
}

#ifdef TOCSIN_SOFT_REAL
typedef uint64_t real;
#define R(number, bits) ((real)bits##u)
#define BITS(x) (x)
#define FROM_BITS(bits) ((real)(bits))

static parts left, right;

static OUTLINED uint8_t take_both(real a, real b)
{
    take_apart(a, &left);
    take_apart(b, &right);
    return left.sort | right.sort;
}

static OUTLINED real ADD(real a, real b)
{
    uint8_t sorts = take_both(a, b);
    parts *large = &left, *small = &right;
    uint64_t whole, shifted;
    int gap;
    if (sorts & NOT_A_NUMBER || (sorts == INFINITE && left.negative != right.negative)) return NAN_BITS;
    if (sorts == ZERO) return a & b;
    if (left.sort != right.sort) return left.sort > right.sort ? a : b;
    if (sorts == INFINITE) return a;
    if (left.power < right.power || (left.power == right.power && left.whole < right.whole))
        large = &right, small = &left;
    gap = large->power - small->power;
    if (gap > 60) gap = 60;
    whole = small->whole << 8;
    shifted = whole >> gap;
    if (shifted << gap != whole) shifted |= 1; /* so that rounding knows of the lost bits */
    whole = large->whole << 8;
    whole = left.negative == right.negative ? whole + shifted : whole - shifted;
    return rounded(whole, large->power - 8, large->negative && whole);
}

static OUTLINED real SUB(real a, real b) { return ADD(a, b ^ SIGN_BIT); }

static OUTLINED real MUL(real a, real b)
{
    uint8_t sorts = take_both(a, b), lost = 0, i;
    uint64_t whole = 0;
    if (sorts & NOT_A_NUMBER || sorts == (ZERO | INFINITE)) return NAN_BITS;
    right.whole <<= 3;
    for (i = 0; i < 7; i++, right.whole >>= 8) {
        lost |= (uint8_t)whole;
        whole >>= 8;
        if ((uint8_t)right.whole) whole += left.whole * (uint8_t)right.whole;
    }
    return rounded(whole | (lost != 0), sorts & INFINITE ? 2000 : left.power + right.power + 45,
                   left.negative != right.negative);
}

static OUTLINED real DIV(real a, real b)
{
    uint8_t sorts = take_both(a, b), i;
    uint64_t whole = 0, rest = left.whole;
    int power = left.power - right.power - 56;
    if (sorts & NOT_A_NUMBER || sorts == ZERO || sorts == INFINITE) return NAN_BITS;
    if (sorts != FINITE) {
        whole = left.sort > right.sort, power = 2000;
    } else {
        for (i = 0; i < 57; i++, rest += rest) {
            whole += whole;
            if (rest >= right.whole) rest -= right.whole, whole++;
        }
        whole |= rest != 0;
    }
    return rounded(whole, power, left.negative != right.negative);
}

enum { BELOW = 1, SAME = 2, ABOVE = 4 };

static OUTLINED uint8_t order(real a, real b)
{
    uint8_t sorts = take_both(a, b);
    if (sorts & NOT_A_NUMBER) return 0;
    if (sorts == ZERO || a == b) return SAME;
    return (a < b) == (left.negative || right.negative) ? ABOVE : BELOW;
}

#define LT(a, b) (order(a, b) == BELOW)
#define GT(a, b) (order(a, b) == ABOVE)
#define EQ(a, b) (order(a, b) == SAME)
#define LE(a, b) ((order(a, b) & (BELOW | SAME)) != 0)
#define GE(a, b) (order(a, b) >= SAME)
#else
typedef double real;
typedef union { double number; uint64_t bits; } real_or_bits;
INLINE uint64_t BITS(real x) { real_or_bits both; both.number = x; return both.bits; }
INLINE real FROM_BITS(uint64_t bits) { real_or_bits both; both.bits = bits; return both.number; }
#define R(number, bits) (number)
#define ADD(a, b) ((a) + (b))
#define SUB(a, b) ((a) - (b))
#define MUL(a, b) ((a) * (b))
#define DIV(a, b) ((a) / (b))
#define LT(a, b) ((a) < (b))
#define GT(a, b) ((a) > (b))
#define EQ(a, b) ((a) == (b))
#define LE(a, b) ((a) <= (b))
#define GE(a, b) ((a) >= (b))
#endif

#define REAL_NAN FROM_BITS(NAN_BITS)
#define REAL_INF FROM_BITS(INF_BITS)
#define NEG(x) FROM_BITS(BITS(x) ^ SIGN_BIT)
#define ABS(x) FROM_BITS(BITS(x) & ~SIGN_BIT)

static OUTLINED bool IS_NAN(real x) { return (BITS(x) & ~SIGN_BIT) > INF_BITS; }

static OUTLINED real real_of(int64_t whole, int power)
{
    return FROM_BITS(rounded(whole < 0 ? 0u - (uint64_t)whole : (uint64_t)whole, power, whole < 0));
}

/* x * 2^power without its fraction. It must fit. */
static OUTLINED int64_t whole_of(real x, int power)
{
    parts p;
    take_apart(BITS(x), &p);
    power += p.power;
    p.whole = power < -63 ? 0 : power < 0 ? p.whole >> -power : p.whole << power;
    return p.negative ? -(int64_t)p.whole : (int64_t)p.whole;
}

static OUTLINED float float_of(real x)
{
    parts p;
    uint32_t whole, bits = 0x7f800000u;
    int power;
    take_apart(BITS(x), &p);
    power = p.power + 178;
    whole = (uint32_t)(p.whole >> 21) | (((uint32_t)p.whole & 0x1fffffu) != 0);
    if (p.sort == NOT_A_NUMBER) return from_bits(0x7fc00000u);
    if (power < 254) {
        if (power < -30) power = 0, whole = 0;
        for (; power < 0; power++) whole = whole >> 1 | (whole & 1);
        bits = ((uint32_t)power << 23) + (whole >> 8) + (whole & 0x80 && (whole & 0x1ff) != 0x80);
    }
    return from_bits(p.negative ? bits | 0x80000000u : bits);
}

static OUTLINED real real_of_float(float x)
{
    uint32_t bits = bits_of(x), whole = bits & 0x7fffffu;
    uint8_t power = (uint8_t)(bits >> 23);
    if (power == 255 && whole) return REAL_NAN;
    return FROM_BITS(rounded(power ? whole | 0x800000u : whole * 2, power == 255 ? 2000 : power - 150, bits >> 31));
}

static OUTLINED real real_max(real a, real b) { return GT(b, a) ? b : a; }
static OUTLINED real real_min(real a, real b) { return LT(b, a) ? b : a; }

static OUTLINED real real_at(const real *table, size_t at)
{
#if defined(__AVR__)
    real x;
    memcpy_P(&x, table + at, sizeof x);
    return x;
#else
    return table[at];
#endif
}
