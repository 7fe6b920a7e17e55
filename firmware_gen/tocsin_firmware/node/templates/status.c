/* The status line. A reading is passed on once, so a held value never looks fresh. */

/* In the order of the line, each with the marks around it. */
static const char status_names[] ROM ={% for name in status_names %} {{ name | string }} "\0"{% endfor %};

static operand probability_of(unsigned alarm);
static void (*put_byte)(uint8_t byte);
static const char *next_name;

/* The next field, with up to six places. It is left out if it has no value, or over 12 digits. */
static OUTLINED void put_field(operand a)
{
    real value;
    char digits[20];
    uint8_t count = 0, last = 0;
    bool is_wanted;
    uint64_t whole;
    SET(AT(value), a);
    is_wanted = py_lt(py_abs(AT(value)), {{ constant(1e12) }});
    for (; ROM_BYTE(next_name); next_name++) if (is_wanted) put_byte((uint8_t)ROM_BYTE(next_name));
    next_name++;
    if (!is_wanted) return;
    whole = (uint64_t)whole_of(value_of(py_add(py_mul(py_abs(AT(value)), {{ constant(1e6) }}), {{ constant(0.5) }})), 0);
    if (whole && py_lt(AT(value), {{ constant(0) }})) put_byte('-');
    for (; whole || count < 7; whole /= 10) digits[count++] = (char)('0' + whole % 10);
    while (last < 6 && digits[last] == '0') last++;
    while (count > last) {
        if (count == 6) put_byte('.');
        put_byte((uint8_t)digits[--count]);
    }
}

void tocsin_node_write_status(void (*put)(uint8_t byte))
{
    uint8_t at;
    put_byte = put, next_name = status_names;
    put_field(py_float(raised != 0));
    put_field(operand_of(real_of(faulty, 0)));
    for (at = 0; at < TOCSIN_ALARMS; at++) {
        put_field(py_float(raised >> at & 1));
        put_field(probability_of(at));
    }
    for (at = 0; at < TOCSIN_CHANNELS; at++) put_field(is_to_relay & BIT(at) ? AT(to_relay[at]) : {{ constant(nan) }});
{% if plan.simulated %}
    put_field(AT(now));
{% endif %}
    is_to_relay = 0;
    put('}'), put('\n');
}
