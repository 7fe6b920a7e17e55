// A gauge that reports by radio. The radio is on the board's serial pins, 0 and 1 on an Uno: take it
// off them to upload. Each level is a voltage on an analog pin, and each amount is a tipping
// bucket's switch between a pin and ground. Set their numbers below for your sensors.
#include <tocsin_link.h>

#if defined(HAVE_HWSERIAL0)
#define RADIO Serial
#else
#define RADIO Serial1
#endif

const long BAUD = {{ plan.baud }};
const uint32_t READ_EVERY_MS = 10000;
const uint32_t BOUNCE_MS = 100;

// The reading at one count of analogRead, and at none. These suit a 4-20 mA probe with a range of
// 5 m, across 250 ohms, on a 5 V board. Under LEAST_COUNT, 3.6 mA, its wire is broken.
const float PER_COUNT = 5.0 / 818.4, AT_ZERO = -1.25;
const int LEAST_COUNT = 184;
const float PER_TIP = 0.2;

struct Input {
  tocsin_link_channel channel;
  uint8_t pin;
  bool isBucket;
  uint16_t tips;
  uint32_t closedAt;
};

Input inputs[] = {
{% for name in channel_names %}
{% set before = plan.channels[:loop.index0] | selectattr("summed") | list | length %}
{% if plan.channels[loop.index0].summed %}
    {TOCSIN_LINK_CHANNEL_{{ name }}, {{ 2 + before }}, true, 0, 0},
{% else %}
    {TOCSIN_LINK_CHANNEL_{{ name }}, A0 + {{ loop.index0 - before }}, false, 0, 0},
{% endif %}
{% endfor %}
};
{% if alarm_names %}

// Each alarm is a float switch that opens its pin's path to ground when the water lifts it.
const uint8_t FIRST_ALARM_PIN = {{ 2 + plan.channels | selectattr("summed") | list | length }};
{% endif %}

void put(uint8_t value) { RADIO.write(value); }

void countTip(Input &input) {
  if (digitalRead(input.pin) == HIGH) return;
  if (millis() - input.closedAt > BOUNCE_MS) input.tips++;
  input.closedAt = millis();
}

void push(Input &input) {
  if (input.isBucket) {
    tocsin_link_push(input.channel, input.tips * PER_TIP);
    input.tips = 0;
    return;
  }
  int count = analogRead(input.pin);
  if (count >= LEAST_COUNT) tocsin_link_push(input.channel, AT_ZERO + count * PER_COUNT);
}

void readSensors() {
  for (Input &input : inputs) push(input);
{% if alarm_names %}
  for (uint8_t at = 0; at < TOCSIN_LINK_ALARMS; at++) {
    bool isOpen = digitalRead(FIRST_ALARM_PIN + at) == HIGH;
    tocsin_link_set_alarm((tocsin_link_alarm)at, isOpen ? TOCSIN_LINK_RAISED : TOCSIN_LINK_CLEAR);
  }
{% endif %}
}

void setup() {
  for (Input &input : inputs)
    if (input.isBucket) pinMode(input.pin, INPUT_PULLUP);
{% if alarm_names %}
  for (uint8_t at = 0; at < TOCSIN_LINK_ALARMS; at++) pinMode(FIRST_ALARM_PIN + at, INPUT_PULLUP);
{% endif %}
  RADIO.begin(BAUD);
  tocsin_link_begin(millis());
  readSensors();
}

void loop() {
  static uint32_t readAt;
  for (Input &input : inputs)
    if (input.isBucket) countTip(input);
  if (millis() - readAt >= READ_EVERY_MS) {
    readAt = millis();
    readSensors();
  }
  while (RADIO.available()) tocsin_link_receive(RADIO.read());
  tocsin_link_tick(millis(), put);
}
