static real locals[{{ program.locals }}]; /* the floats of every function below */

{% for record in program.records %}
static struct {{ record.name }} {
{% for name, kind in record.fields.items() %}
    {{ kind.rstrip(" *") }} {{ name.lstrip("_") }};
{% endfor %}
} {{ record.name }}[{{ record.objects | length }}];

{% endfor %}
{% for each in program.cells %}
static {{ each.kind }} {{ each.name }}[{{ each.count }}];
{% endfor %}

{% for function in program.functions %}
{{ function }}

{% endfor %}
{% for name, lines in program.beginnings.items() %}
static OUTLINED void begin_{{ name }}(uint8_t at)
{
    struct {{ name }} *self = &{{ name }}[at];
{% for line in lines %}
    {{ line }}
{% endfor %}
}

{% endfor %}
static void begin_objects(void)
{
    uint8_t i;
{% for record in program.records %}
    for (i = 0; i < {{ record.objects | length }}; i++) begin_{{ record.name }}(i);
{% endfor %}
}
