// Works for as many microseconds as its payload's first number says, then writes the payload and the
// time. The benchmark patches the serial number to make distinct modules.
#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
IMPORT("wasmworker_v1", "read") int read_part(int part, char *to, int room);
IMPORT("wasmworker_v1", "write") void write_output(const void *from, int length);
IMPORT("wasi_snapshot_preview1", "clock_time_get") int clock_time_get(int clock, long long precision, long long *time);

static const volatile char serial[] = "serial 00000000";

__attribute__((export_name("wasmworker_handle_v1"))) int handle(int length) {
  char payload[64];
  long long micros = 0, now;
  read_part(0, payload, sizeof payload);
  for (int i = 1; payload[i] != ','; i++) {
    micros = micros * 10 + payload[i] - '0';
  }
  // A fixed amount of work, not a wait for the clock, which would count time spent off the CPU.
  for (volatile long long turn = 0; turn < micros * 400; turn++) {
  }
  clock_time_get(0, 1, &now);
  write_output(&now, sizeof now);
  write_output(payload, length);
  return serial[length % 2] != 0;
}
