// Reads JSON lines from the serial port, drives the alarm pin, and answers with status lines.
// For a sensor that is wired to the board, call tocsin_node_push() in loop() instead.
#include <tocsin_node.h>
#if defined(__AVR__)
#include <avr/eeprom.h>
#endif

const long BAUD = {{ baud }};
// High while an alarm is raised. An Uno's bootloader flashes pin 13, and an ESP32's flash has pin 8.
#if defined(__AVR__)
const uint8_t ALARM_PIN = 8;
#else
const uint8_t ALARM_PIN = 13;
#endif
const uint8_t CLEAR_PIN = 4;  // a button to ground clears an alarm whose sensor is dead

// Raised alarms stay raised across a restart. The mark tells them from another sketch's data.
#if defined(__AVR__)
const uint32_t MARK = 0x546f6373;
uint32_t keptAlarms() {
  return eeprom_read_dword((uint32_t *)4) == MARK ? eeprom_read_dword((uint32_t *)0) : 0;
}
void keepAlarms(uint32_t alarms) {
  eeprom_update_dword((uint32_t *)0, alarms);
  eeprom_update_dword((uint32_t *)4, MARK);
}
#else
uint32_t keptAlarms() { return 0; }  // use your board's own storage here
void keepAlarms(uint32_t) {}
#endif

bool isLineEnd(int value) { return value == '\n' || value == '\r'; }
bool isInLine;

// A full buffer has lost bytes, and 12.5 without its point is a flood. So it is emptied, and a zero,
// which spoils the line, stands for all that.
uint8_t nextByte() {
  uint8_t value = 0;
#if defined(SERIAL_RX_BUFFER_SIZE)
  if (Serial.available() >= SERIAL_RX_BUFFER_SIZE - 1) {
    while (Serial.read() >= 0) {}
  } else
#endif
    value = Serial.read();
  isInLine = !isLineEnd(value);
  return value;
}

// The model takes an Uno longer than its buffer takes to fill. A whole line waits for loop().
void readAhead() {
  while (Serial.available() && !(isInLine && isLineEnd(Serial.peek()))) {
    uint8_t value = nextByte();
    if (isInLine) tocsin_node_receive(value, 0);
  }
}

void put(uint8_t value) {
  readAhead();
  Serial.write(value);
}

void report() {
  if (!TOCSIN_SIMULATED) {
    digitalWrite(ALARM_PIN, tocsin_node_alarms() ? HIGH : LOW);
    keepAlarms(tocsin_node_alarms());
  }
  tocsin_node_write_status(put);
}

void setup() {
  pinMode(ALARM_PIN, OUTPUT);
  pinMode(CLEAR_PIN, INPUT_PULLUP);
  Serial.begin(BAUD);
  tocsin_node_begin(millis());
  tocsin_node_meanwhile = readAhead;
  if (!TOCSIN_SIMULATED) tocsin_node_set_alarms(keptAlarms());
}

void loop() {
  if (Serial.available()) {
    if (tocsin_node_receive(nextByte(), millis())) report();
    return;
  }
  static bool wasPressed = true;  // a button that is stuck down clears nothing
  bool isPressed = digitalRead(CLEAR_PIN) == LOW;
  if (isPressed && !wasPressed) tocsin_node_set_alarms(0);
  wasPressed = isPressed;
  if (tocsin_node_tick(millis())) report();
}
