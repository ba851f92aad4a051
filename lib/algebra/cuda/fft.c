/* fft.c: Fourier transforms on cuFFT, with a cache of the latest plans.
 *
 * Plans own no work area, which comes from the runtime's pool, so all streams can share them. */
#include "lib/algebra/cuda/libraries.h"
#include "lib/algebra/plans.h"

#include <cufftXt.h>
#include <pthread.h>

#define FUNCTIONS(X)                                                                               \
    X(cufftCreate)                                                                                 \
    X(cufftDestroy)                                                                                \
    X(cufftSetAutoAllocation)                                                                      \
    X(cufftMakePlanMany64)                                                                         \
    X(cufftSetStream)                                                                              \
    X(cufftSetWorkArea)                                                                            \
    X(cufftXtExec)

static struct {
    FUNCTIONS(WEFT_API_MEMBER)
} api;

#define CUFFT(name, ...) weft_cuda_library_status(api.name(__VA_ARGS__), CUFFT_ALLOC_FAILED, #name)

enum { MAX_DEVICES = 64 };

static cufftHandle handle_of(const weft_plan *plan)
{
    return (cufftHandle)(intptr_t)plan->handle;
}

static void destroy_plan(weft_plan *plan)
{
    (void)api.cufftDestroy(handle_of(plan));
}

static weft_rt_status make_plan(weft_plan *plan)
{
    static const cufftType types[][2] = {[WEFT_FFT_COMPLEX] = {CUFFT_C2C, CUFFT_Z2Z},
                                         [WEFT_FFT_REAL_TO_HALF] = {CUFFT_R2C, CUFFT_D2Z},
                                         [WEFT_FFT_HALF_TO_REAL] = {CUFFT_C2R, CUFFT_Z2D}};
    weft_plan_key key = plan->key;
    cufftHandle handle = 0;
    WEFT_RT_TRY(CUFFT(cufftCreate, &handle));
    plan->handle = (void *)(intptr_t)handle;
    weft_rt_status status = CUFFT(cufftSetAutoAllocation, handle, 0);
    long long extents[2][3];
    bool has_unit_axis = false;
    for (int axis = 0; axis < key.dimensions; axis++) {
        extents[0][axis] = extents[1][axis] = key.lengths[axis];
        has_unit_axis |= key.lengths[axis] == 1;
    }
    if (key.kind != WEFT_FFT_COMPLEX)
        extents[key.kind == WEFT_FFT_REAL_TO_HALF][key.dimensions - 1] =
            key.lengths[key.dimensions - 1] / 2 + 1;
    if (status == WEFT_RT_OK)
        status = CUFFT(cufftMakePlanMany64, handle, (int)key.dimensions, key.lengths, extents[0],
                       key.input.stride, key.input.distance, extents[1], key.output.stride,
                       key.output.distance, types[key.kind][key.is_double], key.batch,
                       &plan->workspace_bytes);
    if (status != WEFT_RT_OK)
        destroy_plan(plan);
    /* Not every release accepts an axis of length 1. */
    return status == WEFT_RT_DEVICE_ERROR && has_unit_axis ? WEFT_RT_UNSUPPORTED : status;
}

static weft_rt_status execute(weft_plan_cache *cache, weft_fft_call *call, void *stream)
{
    static const weft_planner planner = {make_plan, destroy_plan, WEFT_MAX_PLANS};
    WEFT_RT_TRY(weft_plan_find(cache, &planner, weft_plan_key_of(call, NULL)));
    const weft_plan *plan = &cache->plans[0];
    if (weft_call_lacks_workspace(&call->base, plan->workspace_bytes))
        return WEFT_RT_OK;
    WEFT_RT_TRY(CUFFT(cufftSetStream, handle_of(plan), stream));
    if (plan->workspace_bytes > 0)
        WEFT_RT_TRY(CUFFT(cufftSetWorkArea, handle_of(plan), call->base.workspace));
    return CUFFT(cufftXtExec, handle_of(plan), call->base.operands[0], call->base.operands[1],
                 call->inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
}

static weft_rt_status transform(void *context, void *stream)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static weft_plan_cache caches[MAX_DEVICES];
    weft_fft_call *call = context;
    if (call->base.device_index >= MAX_DEVICES)
        return weft_algebra_services->fail(WEFT_RT_UNSUPPORTED, "too many devices for cuFFT");
    pthread_mutex_lock(&lock);
    weft_rt_status status = execute(&caches[call->base.device_index], call, stream);
    pthread_mutex_unlock(&lock);
    return status;
}

weft_rt_status weft_cufft_load(weft_call_function **function)
{
    const weft_symbol_slot slots[] = {FUNCTIONS(WEFT_API_SLOT){0}};
    WEFT_RT_TRY(weft_cuda_library_resolve(WEFT_LIBRARY_NAME("libcufft", CUFFT_VER_MAJOR), slots));
    *function = transform;
    return WEFT_RT_OK;
}
