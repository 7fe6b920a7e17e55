{% include "prelude.c" %}

{% for record in records %}
static struct {{ record.name }} {
{% for name, kind in record.fields.items() %}
    {{ kind }} {{ name }};
{% endfor %}
} {{ record.name }}[1];
{% endfor %}

{{ functions | join("\n\n") }}

/* Writes a row for each frame: the number of its last sample, then the columns. */
int64_t frames_of(const real *sample, int64_t count, real rate, real *row)
{
    int64_t at, frames = 0;
{% for line in beginnings %}
    {{ line }}
{% endfor %}
    {{ start }};
    for (at = 0; at < count; at++, sample += 3) {
        if (!{{ add }}) continue;
        *row++ = (real)at;
{% for column in columns %}
        *row++ = {{ column }};
{% endfor %}
        frames++;
    }
    return frames;
}
