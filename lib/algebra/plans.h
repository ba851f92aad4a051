/* plans.h: the cache of recent plans that the GPU Fourier plugins keep. */
#ifndef WEFT_LIB_ALGEBRA_PLANS_H
#define WEFT_LIB_ALGEBRA_PLANS_H

#include "lib/algebra/plugin.h"

#include <string.h>

typedef struct weft_plan_key {
    long long lengths[3], batch, dimensions;
    long long kind, is_double;
    weft_fft_layout input, output;
    void *stream; /* NULL if the plan suits every stream of its device */
} weft_plan_key;

typedef struct weft_plan {
    weft_plan_key key;
    void *handle;
    size_t workspace_bytes;
} weft_plan;

enum { WEFT_MAX_PLANS = 32 };

/* The most recently used plan comes first. */
typedef struct weft_plan_cache {
    weft_plan plans[WEFT_MAX_PLANS];
    int count;
} weft_plan_cache;

typedef struct weft_planner {
    weft_rt_status (*make)(weft_plan *plan); /* from its key */
    void (*destroy)(weft_plan *plan);
    int capacity; /* at most WEFT_MAX_PLANS */
} weft_planner;

static inline weft_plan_key weft_plan_key_of(const weft_fft_call *call, void *stream)
{
    const weft_view *signal = call->kind == WEFT_FFT_HALF_TO_REAL ? &call->output : &call->input;
    weft_plan_key key = {.batch = 1,
                         .kind = call->kind,
                         .is_double = signal->type == WEFT_F64 || signal->type == WEFT_C128,
                         .input = weft_fft_layout_of(&call->input, call->dimensions),
                         .output = weft_fft_layout_of(&call->output, call->dimensions),
                         .stream = stream};
    for (int axis = 0; axis < signal->rank; axis++) {
        if (axis < signal->rank - call->dimensions)
            key.batch *= signal->shape[axis];
        else
            key.lengths[key.dimensions++] = signal->shape[axis];
    }
    return key;
}

/* Leave the plan for KEY first in CACHE. */
static inline weft_rt_status weft_plan_find(weft_plan_cache *cache, const weft_planner *planner,
                                            weft_plan_key key)
{
    int place = 0;
    while (place < cache->count && memcmp(&cache->plans[place].key, &key, sizeof key) != 0)
        place++;
    weft_plan found = {.key = key};
    if (place < cache->count) {
        found = cache->plans[place];
    } else {
        WEFT_RT_TRY(planner->make(&found));
        if (cache->count == planner->capacity)
            planner->destroy(&cache->plans[--place]);
        else
            cache->count++;
    }
    memmove(cache->plans + 1, cache->plans, place * sizeof found);
    cache->plans[0] = found;
    return WEFT_RT_OK;
}

#endif
