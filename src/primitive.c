/* primitive.c: finding primitives by name. */
#include "src/code.h"

#include <pthread.h>

/* The linker gathers every WEFT_PRIMITIVE between these. */
extern const weft_primitive *const __start_weft_primitives[] __attribute__((visibility("hidden")));
extern const weft_primitive *const __stop_weft_primitives[] __attribute__((visibility("hidden")));

static const struct {
    const char *name;
    int operands;
} operations[WEFT_OP_COUNT] = {
#define X(operation, name, operands) [WEFT_OP_##operation] = {name, operands},
    WEFT_VALUE_OPERATIONS(X) WEFT_TEST_OPERATIONS(X)
#undef X
};

/* Written once, before any interpreter can look. */
enum { INDEX_SLOTS = 4096 };
static uint16_t by_name[INDEX_SLOTS]; /* a place in the section, plus one */
static const weft_primitive *by_operation[WEFT_OP_COUNT];

const weft_primitive *const *weft_all_primitives(size_t *count)
{
    *count = (size_t)(__stop_weft_primitives - __start_weft_primitives);
    return __start_weft_primitives;
}

static uint16_t *slot_of(const char *name)
{
    for (size_t index = weft_hash_bytes(name, strlen(name));; index++) {
        uint16_t *slot = &by_name[index % INDEX_SLOTS];
        if (!*slot || !strcmp(__start_weft_primitives[*slot - 1]->name, name))
            return slot;
    }
}

static const weft_primitive *look_up(const char *name)
{
    uint16_t place = *slot_of(name);
    return place ? __start_weft_primitives[place - 1] : NULL;
}

static void build_index(void)
{
    size_t count;
    const weft_primitive *const *all = weft_all_primitives(&count);
    for (size_t i = 0; i < count; i++)
        *slot_of(all[i]->name) = (uint16_t)(i + 1);
    for (int operation = WEFT_OP_FIRST_VALUE; operation < WEFT_OP_COUNT; operation++)
        by_operation[operation] = look_up(operations[operation].name);
}

const weft_primitive *weft_find_primitive(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    return look_up(name);
}

/* Code that holds an operation was made after some primitive had been found. */
const weft_primitive *weft_operation_primitive(weft_operation operation)
{
    return by_operation[operation];
}

int weft_operation_operands(weft_operation operation)
{
    return operations[operation].operands;
}
