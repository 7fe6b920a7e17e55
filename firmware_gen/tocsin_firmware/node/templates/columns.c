/* Python's lists of floats, in fixed room. A time takes four bytes: it is kept in ticks, modulo
   2^32, and read back as the latest such time that is not after now. */
typedef struct { void *cells; int count; bool of_times; } column;

static int64_t ticks;

static OUTLINED real column_at(const column *list, int at)
{
    if (at < 0) at += list->count;
    if (!list->of_times) return ((const real *)list->cells)[at];
    return real_of(ticks - (uint32_t)((uint32_t)ticks - ((const uint32_t *)list->cells)[at]), -TICK_BITS);
}

static OUTLINED void column_set(column *list, int at, real x)
{
    if (at < 0) at += list->count;
    if (list->of_times) ((uint32_t *)list->cells)[at] = (uint32_t)whole_of(x, TICK_BITS);
    else ((real *)list->cells)[at] = x;
}

static OUTLINED void column_append(column *list, real x) { column_set(list, list->count++, x); }

static OUTLINED void column_drop_first(column *list)
{
    unsigned char *cells = (unsigned char *)list->cells;
    size_t size = list->of_times ? sizeof(uint32_t) : sizeof(real), left = (size_t)--list->count * size;
    for (; left; left--, cells++) *cells = cells[size];
}

static OUTLINED int column_bisect(const column *list, real x)
{
    int low = 0, high = list->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (LT(x, column_at(list, middle))) high = middle; else low = middle + 1;
    }
    return low;
}

/* Each addition's rounding error is kept (Knuth's two-sum), to round once, as math.fsum does. */
static OUTLINED real column_sum(const column *list, int first)
{
    real sum = {{ real(0) }}, lost = sum;
    if (first < 0) first = first < -list->count ? 0 : first + list->count;
    for (; first < list->count; first++) {
        real x = column_at(list, first), next, taken;
        if (!BITS(x)) continue;
        next = ADD(sum, x), taken = SUB(next, sum);
        lost = ADD(lost, ADD(SUB(sum, SUB(next, taken)), SUB(x, taken)));
        sum = next;
    }
    return IS_NAN(lost) ? sum : ADD(sum, lost); /* an infinity loses nothing */
}
