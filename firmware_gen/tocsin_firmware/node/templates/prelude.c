#include <float.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((unused))
#define OUTLINED __attribute__((noinline, unused)) /* flash is short, and stack frames stay apart */
#else
#define INLINE static inline
#define OUTLINED
#endif
/* A fused multiply-add rounds differently. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && !defined(__AVR__)
#pragma GCC optimize("fp-contract=off")
#endif

{% include "keys.c" %}

{% include "bits.c" %}

{% include "real.c" %}

{% include "operands.c" %}

{% include "maths.c" %}
