
/* Lets Python call the model on a numpy array with no copy and no ctypes. It needs no Python.h:
   the few functions that it uses are handed to it, and an array's first fields are numpy's ABI. */
{% set inputs = model.features | length %}
struct array { char *data; int axes; ptrdiff_t *shape, *strides; void *base, *kind; int flags; };

struct {
    size_t header; /* the size of every object's start, which ends with its type */
    void *array_type, *float32, *float64;
    void *(*new_array)(void *, int, const ptrdiff_t *, int, void *, void *, int, int, void *);
    void (*keep)(void *);
    void *(*release_threads)(void);
    void (*rejoin_threads)(void *);
} tocsin_python;

#define FIELDS(object) ((struct array *)((char *)(object) + tocsin_python.header))
enum { CONTIGUOUS_AND_ALIGNED = 0x101, NUMPY_FLOAT32 = 11, ONE_ARGUMENT = 8 };

static void *call(void *none, void *object)
{
    const struct array *given = FIELDS(object);
    ptrdiff_t shape[2] = {1, {{ model.outputs }}}, row, i;
    void *answers, *threads;
    float *p, x[{{ inputs }}];
    if (((void **)given)[-1] != tocsin_python.array_type
        || (given->kind != tocsin_python.float32 && given->kind != tocsin_python.float64)
        || (given->flags & CONTIGUOUS_AND_ALIGNED) != CONTIGUOUS_AND_ALIGNED
        || given->axes < 1 || given->axes > 2 || given->shape[given->axes - 1] != {{ inputs }}) {
        tocsin_python.keep(none);
        return none;
    }
    if (given->axes == 2) shape[0] = given->shape[0];
    answers = tocsin_python.new_array(tocsin_python.array_type, {{ 2 if model.outputs > 1 else 1 }}, shape, NUMPY_FLOAT32, 0, 0, 0, 0, 0);
    if (!answers) return 0;
    p = (float *)FIELDS(answers)->data;
    threads = shape[0] > 64 ? tocsin_python.release_threads() : 0;
    for (row = 0; row < shape[0]; row++) {
        const float *values = x;
        if (given->kind == tocsin_python.float32) values = (const float *)given->data + row * {{ inputs }};
        else for (i = 0; i < {{ inputs }}; i++) x[i] = (float)((const double *)given->data)[row * {{ inputs }} + i];
        {{ function }}(values, p + row * {{ model.outputs }});
    }
    if (threads) tocsin_python.rejoin_threads(threads);
    return answers;
}

struct { const char *name; void *(*call)(void *, void *); int flags; const char *doc; }
tocsin_method = {"predict", call, ONE_ARGUMENT, 0};
