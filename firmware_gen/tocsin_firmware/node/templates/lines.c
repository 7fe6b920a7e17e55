/* Reads lines of JSON a byte at a time, so a line may be of any length. Its readings count only
   if all of it is one good object. */

enum { OBJECT, FIRST_NAME, NAME, COLON, FIRST_VALUE, VALUE, COMMA, NOTHING, GARBAGE };
enum { BETWEEN, WORD, TEXT, ESCAPE, HEX_DIGITS };
enum { TIME_FIELD = TOCSIN_CHANNELS, OTHER_FIELD };

/* Each ends in a zero. */
static const char field_names[] ROM ={% for channel in channels %} {{ channel.name | string }} "\0"{% endfor %} {{ time_field | string }};
static const char words[] ROM = "false\0true\0null";
static const char no_numbers[] ROM = "nan\0inf\0infinity\0ovf";

static struct {
    real values[TOCSIN_CHANNELS];
    flags has_value;
{% if plan.simulated %}
    int64_t time;
    bool has_time;
{% endif %}
    uint16_t lists; /* a bit for each open bracket, set for [ */
    uint16_t code;  /* of a character that is being escaped */
    uint8_t expects, within, depth, field, length, tail;
    char token[{{ token_bytes }} + 1];
} line;

static void begin_line(void)
{
    line.expects = OBJECT, line.within = BETWEEN;
    line.has_value = line.depth = line.tail = 0;
{% if plan.simulated %}
    line.has_time = false;
{% endif %}
}

static void push_line(void)
{
    uint8_t channel;
    for (channel = 0; channel < TOCSIN_CHANNELS; channel++)
        if (line.has_value & BIT(channel)) keep(pushed, &is_pushed, channel, &line.values[channel]);
    begin_line(); /* the next may start to come while this one is worked on */
}

static OUTLINED uint8_t token_among(const char *names, uint8_t count)
{
    uint8_t found;
    for (found = 0; found < count; found++) {
        uint8_t at = 0;
        for (; ROM_BYTE(names) && (char)ROM_BYTE(names) == line.token[at]; names++) at++;
        if (!ROM_BYTE(names) && at == line.length) break;
        while (ROM_BYTE(names++)) {}
    }
    return found;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* NaN unless the token is a number; in quotes it may have forms that JSON lacks, such as +.5.
   With up to 15 digits and 22 places, it is the nearest double. */
static OUTLINED real token_as_number(bool is_quoted)
{
    const char *at = line.token;
    real value = {{ real(0) }};
    operand result;
    int power = 0, exponent = 0;
    uint8_t digits = 0;
    bool is_negative, has_point = false, is_plain;
    while (*at == ' ') at++;
    is_negative = *at == '-';
    if (is_negative || (is_quoted && *at == '+')) at++;
    is_plain = is_digit(*at) && !(*at == '0' && is_digit(at[1]));
    for (; is_digit(*at) || (*at == '.' && !has_point); at++) {
        if (*at == '.') {
            has_point = true, is_plain &= is_digit(at[1]);
        } else {
            SET(AT(value), py_add(py_mul(AT(value), {{ constant(10) }}), py_float(*at - '0')));
            power -= has_point, digits++;
        }
    }
    if (*at == 'e' || *at == 'E') {
        bool is_down = *++at == '-';
        if (is_down || *at == '+') at++;
        if (!is_digit(*at)) return REAL_NAN;
        for (; is_digit(*at); at++) if (exponent < 100) exponent = exponent * 10 + (*at - '0');
        power += is_down ? -exponent : exponent;
    }
    while (*at == ' ') at++;
    if (at != line.token + line.length || !digits || !(is_plain || is_quoted)) return REAL_NAN;
    if (!py_truth(AT(value))) power = 0;
    result = power < 0 ? py_div(AT(value), power_of_ten(-power)) : py_mul(AT(value), power_of_ten(power));
    return value_of(is_negative ? py_neg(result) : result);
}

{% if plan.simulated %}
{% include "times.c" %}

{% endif %}
static OUTLINED void take_value(real value)
{
    if (line.expects != FIRST_VALUE && line.expects != VALUE) {
        line.expects = GARBAGE;
        return;
    }
    line.expects = COMMA;
    if (line.depth != 1) return;
    if (line.field < TOCSIN_CHANNELS) {
        line.values[line.field] = value;
        line.has_value &= (flags)~BIT(line.field);
        if (is_reading(&line.values[line.field])) line.has_value |= BIT(line.field);
    }
{% if plan.simulated %}
    if (line.field == TIME_FIELD) take_time(value);
{% endif %}
}

/* What an Arduino or C's printf writes for a value that is no number, in any case and sign. */
static bool is_no_number(void)
{
    uint8_t sign = line.token[0] == '-' || line.token[0] == '+', at;
    line.length -= sign;
    for (at = 0; at < line.length; at++) line.token[at] = line.token[at + sign] | 0x20;
    return token_among(no_numbers, 4) < 4;
}

static OUTLINED void end_token(void)
{
    bool is_quoted = line.within != WORD;
    real value;
    line.within = BETWEEN;
    line.token[line.length < sizeof line.token ? line.length : 0] = 0;
    if (is_quoted && (line.expects == FIRST_NAME || line.expects == NAME)) {
        line.field = token_among(field_names, OTHER_FIELD), line.expects = COLON;
        return;
    }
    value = token_as_number(is_quoted);
    if (!is_quoted && IS_NAN(value)) {
        uint8_t word = token_among(words, 3);
        if (word < 2) value = real_of(word, 0);
        if (word == 3 && !is_no_number()) line.expects = GARBAGE;
    }
    take_value(value);
}

static OUTLINED void add_to_token(uint8_t byte)
{
    if (line.length < sizeof line.token) line.token[line.length++] = (char)byte;
}

static void read_escape(uint8_t byte)
{
    static const char pairs[] ROM = "\"\"\\\\//b\bf\fn\nr\rt\t";
    uint8_t at, letter = byte | 0x20;
    if (line.within == ESCAPE) {
        line.within = byte == 'u' ? HEX_DIGITS : TEXT, line.code = 0;
        for (at = 0; at < 16 && (uint8_t)ROM_BYTE(pairs + at) != byte;) at += 2;
        if (at < 16) add_to_token((uint8_t)ROM_BYTE(pairs + at + 1));
        else if (byte != 'u') line.expects = GARBAGE;
        return;
    }
    if (!is_digit((char)byte) && (letter < 'a' || letter > 'f')) line.expects = GARBAGE;
    line.code = (uint16_t)(line.code << 4 | ((byte & 15) + (byte > '9' ? 9 : 0)));
    if (++line.within < HEX_DIGITS + 4) return;
    line.within = TEXT;
    if (line.code >= 0x800) add_to_token((uint8_t)(0xe0 | line.code >> 12));
    if (line.code >= 0x80) add_to_token((line.code < 0x800 ? 0xc0 : 0x80) | (line.code >> 6 & 0x3f));
    add_to_token((uint8_t)(line.code < 0x80 ? line.code : 0x80 | (line.code & 0x3f)));
}

static void read_text(uint8_t byte)
{
    bool is_tail = (byte & 0xc0) == 0x80; /* of a character in UTF-8 */
    if (byte < ' ' || byte > 0xf4 || (byte & 0xfe) == 0xc0 || is_tail != (line.tail != 0)) {
        line.expects = GARBAGE;
        return;
    }
    line.tail = (uint8_t)(is_tail ? line.tail - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0));
    if (byte == '"') end_token();
    else if (byte == '\\') line.within = ESCAPE;
    else add_to_token(byte);
}

static void read_mark(uint8_t byte)
{
    uint8_t expects = line.expects;
    bool in_list = line.lists & 1;
    line.expects = GARBAGE;
    if (byte == '{' || byte == '[') {
        if (expects == OBJECT ? byte == '[' : expects != FIRST_VALUE && expects != VALUE) return;
        if (line.depth == 16) return;
        line.expects = VALUE, line.token[line.length = 0] = 0;
        take_value(REAL_NAN);
        line.lists = (uint16_t)(line.lists << 1 | (byte == '[')), line.depth++;
        line.expects = byte == '[' ? FIRST_VALUE : FIRST_NAME;
    } else if (byte == (in_list ? ']' : '}')) {
        if (expects != COMMA && expects != (in_list ? FIRST_VALUE : FIRST_NAME)) return;
        line.lists >>= 1;
        line.expects = --line.depth ? COMMA : NOTHING;
    } else if (byte == ',' && expects == COMMA) {
        line.expects = in_list ? VALUE : NAME;
    } else if (byte == ':' && expects == COLON) {
        line.expects = VALUE;
    }
}

static void read_byte(uint8_t byte)
{
    uint8_t letter = byte | 0x20;
    bool in_word = is_digit((char)byte) || (letter >= 'a' && letter <= 'z') || byte == '.' || byte == '-' || byte == '+';
    if (line.expects == GARBAGE) return;
    if (line.within == WORD && !in_word) end_token();
    if (line.within == TEXT) {
        read_text(byte);
    } else if (line.within >= ESCAPE) {
        read_escape(byte);
    } else if (line.expects == OBJECT && (byte == 0xef || byte == 0xbb || byte == 0xbf)) {
        /* a byte order mark */
    } else if (in_word || byte == '"') {
        if (line.within == BETWEEN) line.within = in_word ? WORD : TEXT, line.length = 0;
        if (in_word) add_to_token(byte);
        if (line.expects >= COMMA) line.expects = GARBAGE;
    } else if (byte != ' ' && byte != '\t') {
        read_mark(byte);
    }
}
