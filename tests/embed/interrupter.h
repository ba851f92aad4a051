/* interrupter.h: a callback that has another thread interrupt its interpreter a little later. */
#ifndef WEFT_TESTS_EMBED_INTERRUPTER_H
#define WEFT_TESTS_EMBED_INTERRUPTER_H

#include "tests/embed/support.h"

#include <pthread.h>

/* The callback's data. The test sets the delay and joins the thread. */
typedef struct interrupter {
    useconds_t delay_microseconds;
    pthread_t thread;
    weft_vm *vm;
} interrupter;

static void *interrupt_soon(void *data)
{
    const interrupter *self = data;
    usleep(self->delay_microseconds);
    weft_interrupt(self->vm);
    return NULL;
}

CALLBACK(start_interrupter)
{
    interrupter *self = data;
    self->vm = vm;
    return pthread_create(&self->thread, NULL, interrupt_soon, self) == 0 ? WEFT_OK : WEFT_ERROR;
}

#endif
