/* A Tocsin sensor node, generated for one run. Call it from one thread, and not from an interrupt.
   It uses no heap. now_ms is any count of milliseconds, and may wrap at 2^32. */
#ifndef TOCSIN_NODE_H
#define TOCSIN_NODE_H

#include <stdbool.h>
#include <stdint.h>

/* If 1, time comes from each line's "time". That is for simulation: drive no siren from it. */
#define TOCSIN_SIMULATED {{ plan.simulated | int }}

enum tocsin_channel {
{% for channel in channels %}
    TOCSIN_{{ channel_names[loop.index0] }}, /* {{ channel.name | string }}: {{ "running total" if channel.counter else channel.kind.value }} */
{% endfor %}
    TOCSIN_CHANNELS
};

enum tocsin_alarm {
{% for name in alarm_names %}
    TOCSIN_ALARM_{{ name }},
{% endfor %}
    TOCSIN_ALARMS
};

#ifdef __cplusplus
extern "C" {
#endif

/* Call it first. It forgets every reading. */
void tocsin_node_begin(uint32_t now_ms);

/* Gives a reading, in the unit of the training record. Push those made together, then tick. */
void tocsin_node_push(enum tocsin_channel channel, double value);

/* Takes in what was pushed, and lets time pass. Call it at least once a second.
   It returns true when a status line is due. */
bool tocsin_node_tick(uint32_t now_ms);

/* Gives one byte of JSON lines, such as {"level_m": 1.42}. At the end of a good line it pushes the
   line's readings and ticks. It returns true when a status line is due. */
bool tocsin_node_receive(uint8_t byte, uint32_t now_ms);

/* If set, it is called often while the model runs, for a slow board to empty a small serial buffer.
   It may call tocsin_node_receive with any byte but a line's end, and nothing else here. */
extern void (*tocsin_node_meanwhile)(void);

/* A bit for each alarm that is raised, and for each channel whose readings have expired or cannot
   be believed. */
uint32_t tocsin_node_alarms(void);
uint32_t tocsin_node_faults(void);

/* NaN while there is no answer. */
float tocsin_node_probability(enum tocsin_alarm alarm);

/* Raises these alarms and clears the rest: to restore them after a restart, or with 0 for an
   operator to clear one whose sensor is dead or drowned. One whose cause is there comes back. */
void tocsin_node_set_alarms(uint32_t alarms);

/* Writes a line of JSON that a Tocsin gateway reads as a sensor. Set the alarm pin first. */
void tocsin_node_write_status(void (*put)(uint8_t byte));

#ifdef __cplusplus
}
#endif
#endif
