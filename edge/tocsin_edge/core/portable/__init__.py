"""The code that microcontroller nodes share with the gateway.

`tocsin firmware` translates the functions that a node calls to C, and copies them for MicroPython.
They must keep to the subset of Python below, and call only each other. Anything else stops the
build, which names the line. `__init__`, `configure` and `load` run on the host, so they are free,
and so is any branch that the run's settings rule out.

Values
    `float`, `float | None`, `bool`, `int` (32 bits: cap a count with `min`) and enums. A local or
    an attribute keeps the type of its first value, so start a float as `0.0` or `None`, and never
    as `0`. A function's return type must be annotated, and may also be `SomeEnum | None`.

Objects
    An object whose methods change it is given to `Translator.keep` in `node/logic.py`, and only
    its own methods may change it. Every other object, tuple, dict and set is a constant. A list
    is an attribute that starts empty and holds floats, with room for `_capacity + 1` of them.

Statements
    `if`, `return`, `pass`, calls, and assignment: `a = b = c`, `a, b = b, a`, `+=`. For lists,
    `x[i] = v`, `x[:] = [v]`, `x.append(v)` and `del x[0]`. No loops, recursion, `match`, `try`,
    `:=`, annotated locals or strings that depend on a reading.

Expressions
    `+ - * / //`, comparisons and chains of them, `and`, `or`, `not`, `a if test else b`.
    `is` and `is not` with None or an enum; `in` and `not in` with a constant.
    `table[key]` and `table.get(key)` on a constant dict. `x[i]`, `len(x)`, `bisect_right(x, v)`.
    `abs`, `min`, `max`, `float`, `bool`, and `round(v, places)` with constant places.
    These give Python's own result, for NaN and infinities too. `math.log`, `exp`, `sqrt`,
    `tanh`, `asinh` and `fsum(x[i:])` agree within 1e-12.

Side effects
    A call that changes state must be a whole statement, a whole value that is assigned or
    returned, or the whole test of an `if` or `if not`.

C has no exceptions: a division by zero or an index out of range is a fault that nothing catches.
"""
