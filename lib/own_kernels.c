/* own_kernels.c: compiling and launching the runtime's own GPU kernels. */
#include "lib/internal.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_BLOCKS (1 << 22)

weft_rt_status weft_own_kernel(weft_device *device, int which, const char *entry,
                               const char *definitions, const char *text, weft_kernel **out)
{
    weft_kernel *kernel = device->own_kernels[which];
    if (!kernel) {
        char *source = NULL;
        if (asprintf(&source, "%s%s\n%s\n", device->info.traits.dialect, definitions, text) < 0)
            return weft_rt_no_host_memory();
        weft_rt_status status = weft_kernel_compile(device, source, entry, NULL, &kernel);
        free(source);
        WEFT_RT_TRY(status);
        device->own_kernels[which] = kernel;
    }
    *out = kernel;
    return WEFT_RT_OK;
}

weft_rt_status weft_own_launch_all(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                                   const weft_argument *arguments, int argument_count)
{
    weft_launch launch = {.arguments = arguments,
                          .argument_count = argument_count,
                          .grid = {(uint32_t)blocks, 1, 1},
                          .block = {WEFT_OWN_BLOCK, 1, 1}};
    return weft_kernel_launch(stream, kernel, &launch);
}

weft_rt_status weft_own_launch(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                               const weft_argument *arguments, int argument_count)
{
    return weft_own_launch_all(stream, kernel, weft_min64(blocks, MAX_BLOCKS), arguments,
                               argument_count);
}
