/* A log of the waits that torch makes on a GPU. `wait_log.py` explains it, and reads it.
 *
 * Nothing here takes a lock or touches Python, so any thread may call it at any time.
 */
#include <stdatomic.h>
#include <stdint.h>

#define CAPACITY 16384
#define METHODS 256

enum Kind { RECORD, WAIT, EVENT_DONE, STREAM_DONE, DEVICE_DONE };

typedef struct {
    _Atomic uint64_t number; /* its position plus one, once the rest is filled in */
    uint64_t kind, event, stream;
} Entry;

const uint64_t capacity = CAPACITY;
Entry entries[CAPACITY];
_Atomic uint64_t count;

void add(uint64_t kind, uint64_t event, uint64_t stream) {
    uint64_t position = atomic_fetch_add(&count, 1);
    Entry *entry = &entries[position % CAPACITY];
    entry->kind = kind;
    entry->event = event;
    entry->stream = stream;
    atomic_store(&entry->number, position + 1);
}

/* Each stands for a C++ method, and so is first given its object and a type of device. */
#define METHOD_OF_TORCHS __attribute__((unused)) void *self, __attribute__((unused)) int8_t device

static void ignore(void) {}
static void record(METHOD_OF_TORCHS, uintptr_t event, uintptr_t stream) { add(RECORD, event, stream); }
static void wait_for(METHOD_OF_TORCHS, uintptr_t event, uintptr_t stream) { add(WAIT, event, stream); }
static void event_done(METHOD_OF_TORCHS, uintptr_t event) { add(EVENT_DONE, event, 0); }
static void stream_done(METHOD_OF_TORCHS, uintptr_t stream) { add(STREAM_DONE, 0, stream); }
static void device_done(METHOD_OF_TORCHS) { add(DEVICE_DONE, 0, 0); }

typedef void (*Method)(void);
static Method methods[METHODS];
static Method *object = methods;     /* a C++ object starts with its table of methods */
static Method **interpreter = &object; /* and torch's handle holds only such an object */

/* The handle to give torch. `positions` says where in the table each kind's method belongs. */
void *listener(const uint8_t *positions) {
    const Method by_kind[] = {
        (Method)record, (Method)wait_for, (Method)event_done, (Method)stream_done, (Method)device_done,
    };
    for (int position = 0; position < METHODS; position++) {
        methods[position] = ignore;
    }
    for (int kind = RECORD; kind <= DEVICE_DONE; kind++) {
        methods[positions[kind]] = by_kind[kind];
    }
    return &interpreter;
}
