/* device.c: finding, describing and opening OpenCL devices.
 *
 * Devices are numbered across all platforms, in the order in which the loader lists them. */
#include "lib/opencl/opencl.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 32, TEXT_BYTES = 256 };

/* Property texts are kept here because they must live as long as the process. */
static struct entry {
    weft_opencl_device device;
    char platform[TEXT_BYTES], vendor[TEXT_BYTES], version[TEXT_BYTES], driver[TEXT_BYTES];
} entries[MAX_DEVICES];

#define DEVICE_VALUE(type, id, key)                                                                \
    ({                                                                                             \
        type value_ = 0;                                                                           \
        (void)clGetDeviceInfo(id, key, sizeof value_, &value_, NULL);                              \
        value_;                                                                                    \
    })

static void device_text(cl_device_id id, cl_device_info key, char text[TEXT_BYTES])
{
    if (clGetDeviceInfo(id, key, TEXT_BYTES, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
}

static void fill_entry(struct entry *entry, cl_platform_id platform, cl_device_id id)
{
    char name[TEXT_BYTES];
    device_text(id, CL_DEVICE_NAME, name);
    device_text(id, CL_DEVICE_VENDOR, entry->vendor);
    device_text(id, CL_DEVICE_VERSION, entry->version);
    device_text(id, CL_DRIVER_VERSION, entry->driver);
    (void)clGetPlatformInfo(platform, CL_PLATFORM_NAME, TEXT_BYTES, entry->platform, NULL);

    entry->device.platform = platform;
    entry->device.id = id;
    weft_device_info *info = &entry->device.info;
    (void)snprintf(info->model, sizeof info->model, "%.150s (%.100s)", name, entry->platform);
    info->is_gpu = DEVICE_VALUE(cl_device_type, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    info->has_f64 = DEVICE_VALUE(cl_device_fp_config, id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    info->compute_units = (int)DEVICE_VALUE(cl_uint, id, CL_DEVICE_MAX_COMPUTE_UNITS);
    info->max_block_size = (int)DEVICE_VALUE(size_t, id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    info->shared_bytes = DEVICE_VALUE(cl_ulong, id, CL_DEVICE_LOCAL_MEM_SIZE);
    info->memory_bytes = DEVICE_VALUE(cl_ulong, id, CL_DEVICE_GLOBAL_MEM_SIZE);
}

/* Append PLATFORM's devices to the first *COUNT entries. */
static cl_int add_platform(cl_platform_id platform, int *count)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint found = 0;
    cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &found);
    if (code != CL_SUCCESS)
        return code == CL_DEVICE_NOT_FOUND ? CL_SUCCESS : code;
    for (cl_uint i = 0; i < found && *count < MAX_DEVICES; i++)
        fill_entry(&entries[(*count)++], platform, ids[i]);
    return CL_SUCCESS;
}

weft_rt_status weft_opencl_discover(int *count)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint found = 0;
    *count = 0;
    cl_int code = clGetPlatformIDs(MAX_PLATFORMS, platforms, &found);
    if (code == CL_PLATFORM_NOT_FOUND_KHR)
        return WEFT_RT_OK;
    WEFT_RT_TRY(weft_opencl_status(code, "clGetPlatformIDs"));
    for (cl_uint i = 0; i < found && i < MAX_PLATFORMS; i++) {
        cl_int added = add_platform(platforms[i], count);
        code = added == CL_SUCCESS ? code : added;
    }
    /* One broken platform does not hide the devices of another. */
    return *count > 0 ? WEFT_RT_OK : weft_opencl_status(code, "clGetDeviceIDs");
}

weft_rt_status weft_opencl_describe(int index, weft_device_info *info)
{
    *info = entries[index].device.info;
    return WEFT_RT_OK;
}

static weft_property number_property(const char *key, uint64_t value)
{
    return (weft_property){.key = key, .count = 1, .values = {(int64_t)value}};
}

weft_rt_status weft_opencl_properties(int index, weft_property *out, size_t capacity, size_t *count)
{
    const struct entry *entry = &entries[index];
    cl_device_id id = entry->device.id;
    const weft_property all[] = {
        {.key = "platform", .text = entry->platform},
        {.key = "vendor", .text = entry->vendor},
        {.key = "openclVersion", .text = entry->version},
        {.key = "driverVersion", .text = entry->driver},
        number_property("sharedMemPerBlock", entry->device.info.shared_bytes),
        number_property("maxAllocationSize",
                        DEVICE_VALUE(cl_ulong, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
        number_property("clockRate",
                        1000ULL * DEVICE_VALUE(cl_uint, id, CL_DEVICE_MAX_CLOCK_FREQUENCY)),
    };
    size_t total = sizeof all / sizeof all[0];
    *count = total < capacity ? total : capacity;
    memcpy(out, all, *count * sizeof all[0]);
    return WEFT_RT_OK;
}

weft_rt_status weft_opencl_open(int index, void **device)
{
    weft_opencl_device *self = &entries[index].device;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)self->platform, 0};
    cl_int code = CL_SUCCESS;
    self->context = clCreateContext(properties, 1, &self->id, NULL, NULL, &code);
    WEFT_RT_TRY(weft_opencl_status(code, "clCreateContext"));
    self->placement_queue = clCreateCommandQueue(self->context, self->id, 0, &code);
    if (code != CL_SUCCESS) {
        (void)clReleaseContext(self->context);
        return weft_opencl_status(code, "clCreateCommandQueue");
    }
    *device = self;
    return WEFT_RT_OK;
}

weft_rt_status weft_opencl_compiler_identity(void *device, char *text, size_t capacity)
{
    const struct entry *entry = device; /* its first member */
    (void)snprintf(text, capacity, "%s|%s|%s|%s", entry->device.info.model, entry->driver,
                   entry->version, WEFT_OPENCL_PRELUDE);
    return WEFT_RT_OK;
}
