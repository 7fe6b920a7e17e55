{% include "prelude.c" %}

{% include "translated.c" %}

/* Writes a row for each frame: the number of its last sample, then the columns. */
int64_t frames_of(const real *sample, int64_t count, real rate, real *row)
{
    int64_t at, frames = 0;
    begin_objects();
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
