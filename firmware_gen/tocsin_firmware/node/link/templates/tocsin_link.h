/* The sending end of one Tocsin link, for a radio that passes bytes through unchanged.
   Call it from one thread, and not from an interrupt. It uses no heap and needs no storage.
   now_ms is any count of milliseconds, and may wrap at 2^32. */
#ifndef TOCSIN_LINK_H
#define TOCSIN_LINK_H

#include <stdbool.h>
#include <stdint.h>

enum tocsin_link_channel {
{% for name in channel_names %}
    TOCSIN_LINK_CHANNEL_{{ name }}, /* {{ link.channels[loop.index0] | string }}: {{ "the amount since the last push" if plan.channels[loop.index0].summed else "a level" }} */
{% endfor %}
    TOCSIN_LINK_CHANNELS
};

enum tocsin_link_alarm {
{% for name in alarm_names %}
    TOCSIN_LINK_ALARM_{{ name }},
{% endfor %}
    TOCSIN_LINK_ALARMS
};

enum tocsin_link_state { TOCSIN_LINK_UNKNOWN, TOCSIN_LINK_CLEAR, TOCSIN_LINK_RAISED };

#ifdef __cplusplus
extern "C" {
#endif

/* Call it first. */
void tocsin_link_begin(uint32_t now_ms);

/* Gives a reading that has just been made. Give none while a sensor has failed. */
void tocsin_link_push(enum tocsin_link_channel channel, float reading);

/* An alarm is unknown until it is set. Set it to unknown again while its sensor has failed. */
void tocsin_link_set_alarm(enum tocsin_link_alarm alarm, enum tocsin_link_state state);

/* Gives one byte that the radio has received. */
void tocsin_link_receive(uint8_t byte);

/* Lets time pass, and gives `put` the bytes of a frame if one is due. Call it at least once a
   second. A board that has slept calls it with no `put` before it pushes, to date its readings. */
void tocsin_link_tick(uint32_t now_ms, void (*put)(uint8_t byte));

#ifdef __cplusplus
}
#endif
#endif
