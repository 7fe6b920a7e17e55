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

static OUTLINED void column_drop_first(column *list)
{
    unsigned char *cells = (unsigned char *)list->cells;
    size_t size = list->of_times ? sizeof(uint32_t) : sizeof(real), left = (size_t)--list->count * size;
    for (; left; left--, cells++) *cells = cells[size];
}

static OUTLINED operand py_item(const column *list, int at) { return operand_of(column_at(list, at)); }
static OUTLINED void py_set_item(column *list, int at, operand a) { column_set(list, at, value_of(a)); }
static OUTLINED void py_append(column *list, operand a) { py_set_item(list, list->count++, a); }

static OUTLINED int py_bisect(const column *list, operand a)
{
    real x;
    int low = 0, high = list->count;
    SET(AT(x), a);
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (py_lt(AT(x), py_item(list, middle))) high = middle; else low = middle + 1;
    }
    return low;
}

/* Each addition's rounding error is kept (Knuth's two-sum), to round once, as math.fsum does. */
static OUTLINED operand py_sum(const column *list, int first)
{
    real sum, lost, x, next, taken;
    SET(AT(sum), {{ constant(0) }}), SET(AT(lost), {{ constant(0) }});
    if (first < 0) first = first < -list->count ? 0 : first + list->count;
    for (; first < list->count; first++) {
        SET(AT(x), py_item(list, first));
        if (!py_truth(AT(x))) continue;
        SET(AT(next), py_add(AT(sum), AT(x)));
        SET(AT(taken), py_sub(AT(next), AT(sum)));
        SET(AT(lost), py_add(AT(lost), py_add(py_sub(AT(sum), py_sub(AT(next), AT(taken))), py_sub(AT(x), AT(taken)))));
        SET(AT(sum), AT(next));
    }
    return py_eq(AT(lost), AT(lost)) ? py_add(AT(sum), AT(lost)) : py_copy(AT(sum)); /* an infinity loses nothing */
}
